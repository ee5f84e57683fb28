#!/usr/bin/env bash
# Makes a stage (see stage.sh) that holds a release, built from its commit. The build is kept in the
# cache folder, once for each PostgreSQL. A portable edition is put at FOLDER/portable.sql.
#
# Usage: stage-released.sh VERSION PG_CONFIG FOLDER
set -euo pipefail
umask 022

declare -A commits=(
  [1.0.0]=ec7bb893d63bd78492207b2d9dd5dbbbd80cfac7
  [1.1.0]=2acaece89455cd156186abf8337966f8da4a07b1
)

version=$1
commit=${commits[$version]}
pg_config=$2
stage=$(realpath -m "$3")
cd "$(dirname "$0")/.."
built=$(scripts/cache-dir.sh)/release-$version-$("$pg_config" --bindir --version | cksum | cut -d' ' -f1)

build() {
  if ! git cat-file -e "$commit" 2>/dev/null; then
    echo "release $version is commit $commit, which this checkout lacks: run git fetch --unshallow" >&2
    exit 1
  fi
  local source=$built/source target=${CARGO_TARGET_DIR:-$PWD/target}
  local options=(--locked --manifest-path "$source/Cargo.toml" --target-dir "$target")
  rm -rf "$source"
  mkdir -p "$source" "$built"/{lib,extension}
  git archive "$commit" | tar -x -C "$source"
  # Sharing the target folder reuses the compiled dependencies. Under their own names, the old library
  # and program would overwrite today's there, and cargo would not notice.
  sed -i 's/^\[lib\]$/&\nname = "snowflake_id_released"/; s/^name = "snowflake_id_stores"$/name = "released_stores"/' \
    "$source/Cargo.toml"
  cp "$source/snowflake_id.control" "$source"/sql/released/*.sql "$built/extension"
  if [ "$version" != 1.0.0 ]; then
    cp "$source/packaging/trusted.control" "$built/extension/snowflake_id--$version.control"
    "$source/scripts/sql.sh" update 1.0.0 >"$built/extension/snowflake_id--1.0.0--$version.sql"
    "$source/scripts/sql.sh" portable "$version" >"$built/portable.sql"
    cargo build "${options[@]}" --no-default-features --features clients --bin released_stores
    cp "$target/debug/released_stores" "$built/lib/snowflake_id_stores"
  fi
  scripts/cargo-pg.sh "$pg_config" build "${options[@]}"
  cp "$target/debug/libsnowflake_id_released.so" "$built/lib/snowflake_id.so"
  rm -rf "$source"
  touch "$built/ready"
}

mkdir -p "$built"
(
  flock 9
  [ -e "$built/ready" ] || build
) 9>"$built/lock"

scripts/stage.sh create "$pg_config" "$stage"
install -C -m 755 -t "$stage/with$("$pg_config" --pkglibdir)" "$built"/lib/*
install -C -m 644 -t "$stage/with$("$pg_config" --sharedir)/extension" "$built"/extension/*
if [ -e "$built/portable.sql" ]; then install -C -m 644 -t "$stage" "$built/portable.sql"; fi
