#!/bin/sh
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run

# First, so that a guest with an address or an agent is sure to hear the power button.
acpid -d &

for port in /sys/class/virtio-ports/*; do
  if grep -qs guest_agent "$port/name"; then
    /usr/sbin/qemu-ga --path="/dev/${port##*/}" --statedir=/run &
  fi
done

for nic in /sys/class/net/eth*; do
  [ -e "$nic" ] || continue
  ip link set "${nic##*/}" up
  udhcpc -f -T 1 -t 0 -i "${nic##*/}" -s /etc/lease.sh &
done
ip link set lo up
