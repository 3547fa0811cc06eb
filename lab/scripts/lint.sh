#!/bin/sh
# Checks all code with the formatters and linters, and the source with the type checkers, and the docs
# against the source.
# With --fix, rewrites what the formatters can mend and what is generated.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"

ensure_python
ensure_node_modules
tools=$(/usr/bin/python3 -B -m lab.linters)
PATH="$checkout/node_modules/.bin:$tools:$PATH"

if [ "${1:-}" = --fix ]; then
  tsx lab/reference/index.ts --write
  prettier --log-level warn --write .
  ruff check --quiet --fix-only .
  ruff format --quiet .
  exit
fi

prettier --log-level warn --check .
ruff format --check .
ruff check .
"$tools/python" -m mypy
find .ci lab -type f \( -name '*.sh' -o -name run \) -exec shellcheck -x -P SCRIPTDIR {} +
npm run --silent build
tsc
tsx lab/reference/index.ts
eslint --max-warnings 0 .
