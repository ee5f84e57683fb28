#!/usr/bin/env bash
# Installs the pinned drivers, ORMs and linters into tests/clients, unless they are there already.
# With the argument "orms" it also installs the large ones, which only `make test-frameworks` needs.
# Needs Python 3.11 and Node.js 18.18, or later. PYTHON picks the interpreter.
set -euo pipefail

cd "$(dirname "$0")/../tests/clients"
python=${PYTHON:-python3}

for program in "$python" node npm; do
  command -v "$program" > /dev/null || {
    echo "$program not found: install Debian's python3-venv, nodejs and npm" >&2
    exit 1
  }
done

install_python() {
  "$python" -m venv --clear .venv
  .venv/bin/pip install --quiet --disable-pip-version-check --requirement requirements.txt
}

install_node() {
  npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
}

# Usage: refresh FOLDER PINS VERSION INSTALLER
# The stamp is written last, so a broken-off install is done again. It holds the path too,
# because a venv stops working when it is moved.
refresh() {
  local stamp=$1/installed wanted
  wanted="$(cksum < "$2") $3 $PWD"
  if [ ! -f "$stamp" ] || [ "$(< "$stamp")" != "$wanted" ]; then
    echo "Installing $PWD/$2"
    "$4"
    echo "$wanted" > "$stamp"
  fi
}

# `make -j` may ask for the tests and the linters at once.
exec 9< .
flock 9
refresh .venv requirements.txt "$("$python" --version)" install_python
refresh node_modules package-lock.json "$(node --version)" install_node
if [ "${1:-}" = orms ]; then
  cd orms
  refresh .venv requirements.txt "$("$python" --version)" install_python
  refresh node_modules package-lock.json "$(node --version)" install_node
fi
