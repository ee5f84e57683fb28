#!/usr/bin/env bash
# Prints one of the extension's SQL scripts, made from the sources in sql/.
#
#   install         the script of CREATE EXTENSION
#   update VERSION  the script that brings a released version up to this one
set -euo pipefail
shopt -s nullglob
export LC_ALL=C

cd "$(dirname "$0")/../sql"

# Later files may use what earlier ones make.
sources=(core/*.sql catalog/*.sql migrate/*.sql partitions/*.sql history/*.sql privileges.sql)

case ${1:-} in
  install)
    printf '%s\n' '\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit'
    cat "${sources[@]}"
    ;;
  update)
    printf '%s\n' '\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit'
    cat "update/$2.sql"
    awk -f ../scripts/update.awk "released/snowflake_id--$2.sql" "${sources[@]}"
    ;;
  *)
    echo "usage: $0 install | update VERSION" >&2
    exit 2
    ;;
esac
