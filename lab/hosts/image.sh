#!/bin/sh
# image.sh DEBIAN SALT OUT
# Builds host.qcow2 in OUT from the root that bootstrap.sh made, and puts its kernel and initramfs beside it.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
umask 022
cd "$3"

# These are hard links into the cache: a file may be replaced or removed, never edited.
cp --archive --link "$1" root

# What belongs to one machine, and what would name a host outside the lab.
rm -rf root/etc/ssh/ssh_host_* root/etc/machine-id root/var/lib/dbus/machine-id root/etc/hostname \
  root/etc/fstab root/etc/resolv.conf root/etc/apt/sources.list root/etc/apt/sources.list.d/*
touch root/etc/machine-id root/etc/resolv.conf root/etc/.updated root/var/.updated
echo 'LABEL=root / ext4 defaults 0 0' >root/etc/fstab
echo 'datasource_list: [ ConfigDrive, NoCloud, None ]' >root/etc/cloud/cloud.cfg.d/99_lab.cfg

# A stock host runs no NFS server. The test that needs one starts it.
find root/etc/systemd/system -type l \( -name 'nfs*' -o -name 'rpcbind*' -o -name 'fsidd*' \) -delete

# Unpacking and compiling Salt would take minutes under emulation, so its package holds only the rest.
cp --recursive "$2" root/opt/salt
chroot root python3 -m compileall -q /opt/salt
cp --recursive "$here/salt-minion" package
chmod -R u=rwX,go=rX package
dpkg-deb --root-owner-group --build package root/opt/salt-minion.deb

cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd
mke2fs -q -t ext4 -L root -d root -E lazy_itable_init=0 disk.raw 6G
qemu-img convert -f raw -O qcow2 disk.raw host.qcow2
rm -rf root package disk.raw
