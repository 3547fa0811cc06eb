#!/bin/sh
# The kernel drops a signal that a container's first process does not trap.
trap 'exit 0' TERM
httpd -f -h /www &
wait $!
