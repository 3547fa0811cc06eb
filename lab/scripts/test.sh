#!/bin/sh
# `npm test`: the suites, side by side. With arguments, runs mocha on those alone.
# It uses a new lab of its own, so a lab that you have running is left as it is.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"
started=$(date +%s)

# The slowest first, so that the cores stay busy to the end. `npm run test:boot` has the other boots.
test_files() {
  {
    ls tests/boot/quickstart.test.ts
    find tests/cli/secrets -name '*.test.ts'
    find tests/lab -name '*contract*.test.ts' | sort -r
    find tests/lab/zun tests/lab/nova tests/lab/heat -name '*.test.ts' | sort -r
    find tests/cli tests/lab tests/process tests/unit -name '*.test.ts' | sort
  } | awk '!listed[$0]++'
}

ensure_python
ensure_node_modules
export LAB_STATE="/var/lib/pulumi-private-cloud-lab/test-$$"
TEST_TIMES_FILE=$(mktemp)
export TEST_TIMES_FILE
trap 'wait; lab wipe; rm "$TEST_TIMES_FILE"' EXIT
trap 'exit 130' INT TERM

# shellcheck disable=SC2086 # Each word is a part of the lab.
lab up ${LAB_PARTS:-} &
starting=$!
npm run --silent build
if [ $# -eq 0 ]; then
  # shellcheck disable=SC2046 # No test's path has a space.
  set -- $(test_files)
fi
wait "$starting"

# Node reads these certificates at each of its many starts, and nothing in the lab needs them.
unset NODE_EXTRA_CA_CERTS
failed=
# About half of a test's time goes in waiting for a service.
lab exec node_modules/.bin/mocha --parallel --jobs "$(($(nproc) * 2))" "$@" || failed="the tests"

echo "The slowest files:"
sort -rn "$TEST_TIMES_FILE" | head -n 15
echo "${failed:+FAILED: }${failed:-Passed}, after $(($(date +%s) - started)) s in all."
[ -z "$failed" ]
