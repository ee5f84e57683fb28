# With statements.awk, prints each statement as an element of an SQL array of text.

function finish(statement) {
    if (install_only) statement = "-- Install only.\n" statement
    printf "%s$statement$%s$statement$", (count++ ? ",\n" : ""), statement
}

END { print "" }
