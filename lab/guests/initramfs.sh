#!/bin/busybox sh
# shellcheck shell=sh
# The first process of both guests: loads every driver that they have, and starts the real root.
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod "$module"; done
until root=$(findfs LABEL=root); do sleep 0.1; done
mount -t ext4 -o noatime "$root" /root
umount /proc
mount -o move /dev /root/dev
exec switch_root /root /sbin/init
