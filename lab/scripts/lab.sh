#!/bin/sh
# Runs the lab with Debian's own Python, whose version its locked environments are made for.
set -eu
. "$(dirname "$0")/setup.sh"

ensure_python
PYTHONPATH="$checkout" exec /usr/bin/python3 -B -P -m lab "$@"
