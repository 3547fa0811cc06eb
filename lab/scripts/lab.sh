#!/bin/sh
# Runs the lab with Debian's own Python, whose version its locked environments are made for.
set -eu
. "$(dirname "$0")/setup.sh"

ensure_python
# The lab takes Pulumi's Node plugins from the npm packages.
ensure_node_modules
PYTHONPATH="$checkout" exec /usr/bin/python3 -B -P -m lab "$@"
