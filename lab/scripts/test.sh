#!/bin/sh
# `npm test`: the checkers, then every suite. With arguments, runs mocha on those alone.
# It uses a new lab of its own, so a lab that you have running is left as it is.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"

ensure_python
ensure_node_modules
export LAB_STATE="/var/lib/pulumi-private-cloud-lab/test-$$"
trap 'wait; lab wipe' EXIT
trap 'exit 130' INT TERM

lab up &
starting=$!
if [ $# -eq 0 ]; then
  sh lab/scripts/lint.sh
  # The slowest first, so that the cores stay busy to the end.
  set -- 'tests/boot/**/*.test.ts' 'tests/cli/**/*.test.ts' 'tests/lab/**/*.test.ts' 'tests/unit/**/*.test.ts'
else
  npm run --silent build
fi
wait "$starting"

# Much of a test's time goes in waiting for a service, so run one more file than there are cores.
lab exec node_modules/.bin/mocha --parallel --jobs "$(($(nproc) + 1))" "$@"
