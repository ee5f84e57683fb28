#!/bin/sh
# Installs the files beside this script into a PostgreSQL. It honours DESTDIR.
# Usage: install.sh [PG_CONFIG]
set -eu

built_for=@MAJOR@
pg_config=${1:-${PG_CONFIG:-pg_config}}
here=$(dirname "$0")

version=$("$pg_config" --version) || {
  echo "Name the server's pg_config: $0 /path/to/pg_config" >&2
  exit 1
}
case $version in
  "PostgreSQL $built_for"[!0-9]*) ;;
  *)
    echo "This build is for PostgreSQL $built_for, and $pg_config is that of $version." >&2
    echo "Name the right one: $0 /path/to/pg_config" >&2
    exit 1
    ;;
esac
# Better now than at CREATE EXTENSION: the build needs a C library as new as its builder's.
if ! libraries=$(ldd "$here/snowflake_id.so" 2>&1) || echo "$libraries" | grep -q 'not found'; then
  printf '%s\n' "This build does not load on this system. Build from source instead." "$libraries" >&2
  exit 1
fi

# These are renamed into place, as a running server may use them at any moment.
for file in snowflake_id_stores snowflake_id.so; do
  target=${DESTDIR:-}$("$pg_config" --pkglibdir)/$file
  install -D -m 755 "$here/$file" "$target.new"
  mv -v -f "$target.new" "$target"
done
scripts=${DESTDIR:-}$("$pg_config" --sharedir)/extension
install -v -D -m 644 -t "$scripts" "$here"/extension/*
# The scripts of other releases no longer run, so they are removed.
for file in "$scripts"/snowflake_id--*; do
  [ -e "$here/extension/${file##*/}" ] || rm -v "$file"
done
