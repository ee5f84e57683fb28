#!/usr/bin/env bash
# Makes a stage (see stage.sh) that holds release 1.0.0, built from its commit. The build is kept in
# the cache folder, once for each PostgreSQL.
#
# Usage: stage-released.sh PG_CONFIG FOLDER
set -euo pipefail
umask 022

version=1.0.0
commit=ec7bb893d63bd78492207b2d9dd5dbbbd80cfac7

pg_config=$1
stage=$(realpath -m "$2")
cd "$(dirname "$0")/.."
built=$(scripts/cache-dir.sh)/released-$version-$("$pg_config" --bindir --version | cksum | cut -d' ' -f1)

build() {
  if ! git cat-file -e "$commit" 2>/dev/null; then
    echo "release $version is commit $commit, which this checkout lacks: run git fetch --unshallow" >&2
    exit 1
  fi
  local source=$built/source target=${CARGO_TARGET_DIR:-$PWD/target}
  rm -rf "$source"
  mkdir -p "$source"
  git archive "$commit" | tar -x -C "$source"
  # Sharing the target folder reuses the compiled dependencies. Under its own name, the old library
  # would overwrite today's there, and cargo would not notice.
  sed -i 's/^\[lib\]$/&\nname = "snowflake_id_released"/' "$source/Cargo.toml"
  scripts/cargo-pg.sh "$pg_config" build --locked --manifest-path "$source/Cargo.toml" \
    --target-dir "$target"
  cp "$source/snowflake_id.control" "$source/sql/released/snowflake_id--$version.sql" "$built"
  # Last, and by renaming, because this file marks the build as complete.
  cp "$target/debug/libsnowflake_id_released.so" "$source/snowflake_id.so"
  mv "$source/snowflake_id.so" "$built"
  rm -rf "$source"
}

mkdir -p "$built"
(
  flock 9
  [ -e "$built/snowflake_id.so" ] || build
) 9>"$built/lock"

scripts/stage.sh create "$pg_config" "$stage"
install -C -m 755 -t "$stage/with$("$pg_config" --pkglibdir)" "$built/snowflake_id.so"
install -C -m 644 -t "$stage/with$("$pg_config" --sharedir)/extension" "$built"/*.{control,sql}
