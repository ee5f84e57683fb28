# Splits SQL into statements, and hands each to finish(), which the next awk file defines. The
# variable install_only says whether a comment before the statement starts with "Install only".

# Follows dollar quotes, inside which a semicolon ends no statement.
function track_quotes(line,    tag) {
    while (match(line, /\$[a-z_]*\$/)) {
        tag = substr(line, RSTART, RLENGTH)
        line = substr(line, RSTART + RLENGTH)
        if (open_tag == "") open_tag = tag
        else if (open_tag == tag) open_tag = ""
    }
}

pending == "" && /^(--|\\|$)/ {
    if (/^-- Install only/) install_only = 1
    next
}

{
    pending = pending $0 "\n"
    if (open_tag == "" && /^ *--/) next
    track_quotes($0)
    if (open_tag == "" && /;$/) {
        finish(pending)
        pending = install_only = ""
    }
}
