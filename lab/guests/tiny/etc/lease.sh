#!/bin/sh
# shellcheck disable=SC2154 # udhcpc sets these.
[ "$1" != bound ] || ip address add "$ip/$mask" dev "$interface"
