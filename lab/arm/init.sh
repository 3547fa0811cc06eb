#!/bin/busybox sh
# shellcheck shell=sh
# All that the aarch64 guest does: print what it is and its seed, ask for a lease, and obey the power button.
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
mount -t sysfs sysfs /sys
for module in /modules/*; do insmod "$module"; done
mount -t iso9660 -o ro /dev/sr0 /seed
echo "machine: $(uname -m), firmware: $(cd /sys/firmware && echo *)"
echo "seed: $(cat /seed/openstack/latest/meta_data.json)"
# The power button is the only input device. It is opened first, so that no press after the lease is missed.
exec 3</dev/input/event0
ip link set eth0 up
udhcpc -i eth0 -q
head -c 1 <&3 >/dev/null
poweroff -f
