#!/usr/bin/env bash
# Makes private copies of a PostgreSQL installation, so that tests need no rights on the real one
# and never change it. PostgreSQL finds its libraries and extensions relative to its programs.
#
#   STAGE/with   the extension is installed here     STAGE/bin       its programs
#   STAGE/bare   never gets the extension            STAGE/bare-bin  its programs
#
# Usage: stage.sh path|create PG_CONFIG [STAGE]
set -euo pipefail
umask 022

pg_config=$2
bindir=$("$pg_config" --bindir)
cache=$("$(dirname "$0")/cache-dir.sh")
stage=${3:-$cache/stage-$(echo "$PWD $bindir $("$pg_config" --version)" | cksum | cut -d' ' -f1)}

copy_installation() {
  local root=$1 dir
  mkdir -p "$root$bindir"
  cp -rs "$bindir/." "$root$bindir"
  # Real files: these resolve symbolic links before they look around.
  cp --remove-destination "$bindir"/{postgres,initdb,pg_ctl,pg_upgrade,pg_config} "$root$bindir"
  for dir in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"; do
    mkdir -p "$root$dir"
    cp -rs "$dir/." "$root$dir"
    # conda's builds do not look around: they carry their folders as text, with room to spare.
    if ! "$root$bindir/pg_config" --pkglibdir --sharedir | grep -qxF "$root$dir"; then
      # shellcheck disable=SC2016 # These are Perl's variables.
      find "$root$bindir" -type f -exec env OLD="$dir" ROOT="$root" perl -0777 -pi -e \
        'my $room = "\0" x length $ENV{ROOT}; s/\Q$ENV{OLD}$room\E\0/$ENV{ROOT}$ENV{OLD}\0/g' {} +
    fi
  done
  find "$root" -type l -name 'snowflake_id*' -delete
}

case $1 in
  path) echo "$stage" ;;
  create)
    # Adding another extension to the installation changes this folder, and so renews the copies.
    if [ ! "$stage/ready" -nt "$("$pg_config" --sharedir)/extension" ]; then
      rm -rf "$stage"
      copy_installation "$stage/with"
      copy_installation "$stage/bare"
      ln -s "$stage/with$bindir" "$stage/bin"
      ln -s "$stage/bare$bindir" "$stage/bare-bin"
      touch "$stage/ready"
    fi
    ;;
esac
