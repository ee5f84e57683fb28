# With statements.awk, reads a released install script and then today's sources, and prints the
# statements that a database with that release still lacks.
#
# - A statement that the release ran word for word is left out, so users' own grants survive.
# - A routine or view that the release has in another form is replaced in place, so whatever depends
#   on it survives. Nothing else gets OR REPLACE, which could take over an object of the user's.
# - Helpers in the schema _snowflake are all made anew, since sql/update/ drops the old ones.
# - A statement after a comment that starts with "Install only" is left out.

# What a CREATE statement makes: its words up to the end of the arguments, or up to a view's AS.
function subject_of(words) {
    if (!match(words, /^CREATE (FUNCTION|PROCEDURE|VIEW) /)) return ""
    sub(/ (RETURNS|LANGUAGE|AS) .*/, "", words)
    return words
}

function finish(statement,    words, subject, is_helper) {
    words = statement
    gsub(/[ \n]+/, " ", words)
    gsub(/\( /, "(", words)
    gsub(/ \)/, ")", words)
    subject = subject_of(words)
    is_helper = words ~ /^[A-Z ]+ _snowflake\./
    if (FILENAME == ARGV[1]) {
        if (!is_helper) released[words] = released[subject] = 1
    } else if (!install_only && !(words in released)) {
        if (subject != "" && subject in released) sub(/^CREATE/, "CREATE OR REPLACE", statement)
        printf "\n%s", statement
    }
}
