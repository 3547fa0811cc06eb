#!/bin/sh
# `npm run test:faults`: every fault at every call. Run again on the same code, it skips the cases that have passed.
# With arguments, runs those contract files alone.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"

ensure_node_modules
code=$( (git rev-parse HEAD && git diff HEAD) | sha256sum | cut -c 1-16)
mkdir -p node_modules/.cache
export FAULTS=all FAULTS_PASSED_FILE="$checkout/node_modules/.cache/faults-$code.txt"
touch "$FAULTS_PASSED_FILE"
echo "faults: $(wc -l <"$FAULTS_PASSED_FILE") cases have passed on this code, by $FAULTS_PASSED_FILE" >&2
[ $# -gt 0 ] || set -- 'tests/**/*contract*.test.ts'
exec sh lab/scripts/test.sh --grep 'on a bad day' "$@"
