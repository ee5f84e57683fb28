#!/usr/bin/env bash
# Prints the folder with kube-apiserver and kubectl for the tests, and fetches them from conda-forge
# if need be. Debian has no package of the server.
set -euo pipefail
umask 022

version=1.34
prefix=$("$(dirname "$0")/cache-dir.sh")/kubernetes

if [ ! -x "$prefix/bin/kube-apiserver" ] || [ ! -x "$prefix/bin/kubectl" ]; then
  client=$(type -P micromamba mamba conda | head -1) || true
  if [ -z "$client" ]; then
    echo "kube-apiserver is missing. Install micromamba, which fetches it from conda-forge." >&2
    exit 1
  fi
  echo "Fetching Kubernetes $version into $prefix" >&2
  rm -rf "$prefix"
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "kubernetes-server=$version" "kubernetes-client=$version" >&2
fi
echo "$prefix/bin"
