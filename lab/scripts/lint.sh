#!/bin/sh
# Checks all code with the formatters and linters, and the source with the type checkers, and the docs
# against the source.
# With --fix, rewrites what the formatters can fix and what is generated.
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

# Every checker runs, so that one run shows all there is to fix.
status=0
check() {
  "$@" || {
    echo "FAILED: $*" >&2
    status=1
  }
}

(
  check prettier --log-level warn --check .
  check ruff format --quiet --check .
  check ruff check --quiet .
  check "$tools/python" -m mypy
  check find .ci lab -type f \( -name '*.sh' -o -name run \) -exec shellcheck -x -P SCRIPTDIR {} +
  check tsc
  exit "$status"
) &
check npm run --silent build
check tsx lab/reference/index.ts
check eslint --max-warnings 0 .
wait $!
exit "$status"
