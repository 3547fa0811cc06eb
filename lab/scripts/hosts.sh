#!/bin/sh
# `npm run test:hosts`: tests/hosts, in a new lab of its own. With arguments, runs mocha on those alone.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"

ensure_python
ensure_node_modules
export LAB_STATE="/var/lib/pulumi-private-cloud-lab/hosts-$$"
trap 'lab wipe' EXIT
trap 'exit 130' INT TERM

lab up pulumi files libvirt guests hosts
npm run --silent build
[ $# -gt 0 ] || set -- 'tests/hosts/*.test.ts'
# One file at a time, since they share the host. A VM in it is emulated twice over, so a step may take long.
lab exec node_modules/.bin/mocha --timeout 30m "$@"
