#!/usr/bin/env bash
# Prints one of the SQL scripts, made from the sources in sql/.
#
#   install           the script of CREATE EXTENSION
#   update VERSION    the script that brings a released version up to this one
#   portable VERSION  the portable edition, marked as that version
set -euo pipefail
shopt -s nullglob
export LC_ALL=C

cd "$(dirname "$0")/../sql"

# Later files may use what earlier ones make.
procedures=(catalog/*.sql migrate/*.sql partitions/*.sql history/*.sql keep_to_owner.sql)
extension=(core/*.sql "${procedures[@]}" privileges.sql)
portable_core=(core/00_schema.sql portable/[12]*.sql core/31_restore.sql portable/[3-9]*.sql)

for_each_statement() { awk -f ../scripts/statements.awk -f "../scripts/$1" "${@:2}"; }

case ${1:-} in
  install)
    printf '%s\n' '\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit'
    cat "${extension[@]}"
    ;;
  update)
    printf '%s\n' '\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit'
    cat "update/$2.sql"
    for_each_statement update.awk "released/snowflake_id--$2.sql" "${extension[@]}"
    ;;
  portable)
    while IFS= read -r line; do
      case $line in
        *@detach@) for_each_statement quote.awk portable/detach.sql ;;
        *@core@) for_each_statement quote.awk "${portable_core[@]}" ;;
        *@procedures@) for_each_statement quote.awk "${procedures[@]}" portable/privileges.sql ;;
        *) printf '%s\n' "${line//@version@/$2}" ;;
      esac
    done <portable/load.sql
    ;;
  *)
    echo "usage: $0 install | update VERSION | portable VERSION" >&2
    exit 2
    ;;
esac
