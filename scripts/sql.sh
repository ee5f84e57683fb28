#!/usr/bin/env bash
# Prints one of the SQL scripts, made from the files that sql/extension.list or sql/portable.list names.
#
#   install         the script of CREATE EXTENSION
#   releases        the versions that the extension can be updated from
#   update VERSION  the script that brings one of those up to this version
#   portable        the portable edition
set -euo pipefail
export LC_ALL=C

cd "$(dirname "$0")/../sql"
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" ../snowflake_id.control)

# Prints a list's lines of an action and a file, with those of the lists that it includes.
entries() {
  local action file
  while read -r action file; do
    case $action in
      '' | '#'*) ;;
      include) entries "$file" ;;
      *) echo "$action $file" ;;
    esac
  done <"$1"
}

# Fills in the version, the library, and the names in _snowflake that are not helpers.
fill_in() {
  local lasting
  lasting=$(entries "$1" | sed -nE 's/^(once|replace) //p' |
    xargs sed -nE 's/^CREATE (FUNCTION|PROCEDURE|TYPE) _snowflake\.([a-z0-9_]+).*/\2/p' | paste -sd,)
  sed "s/@version@/$version/g; s/@lasting@/$lasting/; s|MODULE_PATHNAME|\$libdir/snowflake_id|"
}

# PostgreSQL would run the script with the extension's schema on the path. A role that may create there
# could then have its overload bound into one of our bodies. PostgreSQL restores the path afterwards.
start_script() {
  printf '%s\n' "\\echo Use \"$1\" to load this file. \\quit" 'SET LOCAL search_path = pg_catalog, pg_temp;'
}

install_script() {
  start_script 'CREATE EXTENSION snowflake_id'
  entries extension.list | sed -nE 's/^(once|replace|helper) //p' | xargs cat
}

update_script() {
  local action file
  start_script 'ALTER EXTENSION snowflake_id UPDATE'
  entries extension.list | while read -r action file; do
    case $action in
      once) ;;
      update | helper) cat "$file" ;;
      replace) sed 's/^CREATE /CREATE OR REPLACE /' "$file" ;;
      *) if printf '%s\n' "$1" "$action" | sort -V --check=quiet; then cat "$file"; fi ;;
    esac
  done
}

# One file serves a first load and every update, so load.sql picks among the files as it runs.
portable_script() {
  local action file comma=
  sed '/@files@/,$d' portable/load.sql
  entries portable.list | while read -r action file; do
    echo "${comma}['$action', '$file', \$file\$"
    cat "$file"
    echo "\$file\$]"
    comma=,
  done
  sed '1,/@files@/d' portable/load.sql
}

case ${1:-} in
  install) install_script | fill_in extension.list ;;
  releases) entries extension.list | sed -nE 's/^([0-9.]+) .*/\1/p' | sort -uV ;;
  update) update_script "$2" | fill_in extension.list ;;
  portable) portable_script | fill_in portable.list ;;
  *)
    echo "usage: $0 install | releases | update VERSION | portable" >&2
    exit 2
    ;;
esac
