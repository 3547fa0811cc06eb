#!/bin/sh
# `npm run bench`: the benchmarks, in a new lab of their own.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"

export LAB_STATE="/var/lib/pulumi-private-cloud-lab/bench-$$"
trap 'lab wipe' EXIT
trap 'exit 130' INT TERM

lab up
# A peer that cannot be installed is shown as missing.
LAB_OPENTOFU=$(/usr/bin/python3 -B -m lab.peers.opentofu) || true
LAB_OPENTOFU_LIBVIRT=$(/usr/bin/python3 -B -m lab.peers.opentofu libvirt) || true
LAB_VIRT_PEERS=$(/usr/bin/python3 -B -m lab.peers.virt) || true
export LAB_OPENTOFU LAB_OPENTOFU_LIBVIRT LAB_VIRT_PEERS
npm run --silent build
lab exec node --require=tsx/cjs bench/index.ts "$@"
