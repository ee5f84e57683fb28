#!/usr/bin/env bash
# Checks all client code in the checkout, each language with its usual linter.
set -euo pipefail

cd "$(dirname "$0")/.."
scripts/clients.sh
tests/clients/.venv/bin/ruff check --no-cache
tests/clients/.venv/bin/ruff format --no-cache --check
tests/clients/node_modules/.bin/eslint --config tests/clients/eslint.config.js --max-warnings 0
git ls-files -z '*.rb' '*Rakefile' |
  xargs -0 rubocop --config tests/clients/rubocop.yml --cache false
git ls-files -z '*.php' | xargs -0 phpcs --standard=PSR12
git ls-files -z '*.java' | xargs -0 checkstyle -c tests/clients/checkstyle.xml
