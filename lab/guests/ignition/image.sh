#!/bin/sh
# image.sh DEBIAN TINY OUT
# Builds OUT/ignition.qcow2: the tiny guest, which runs Ignition at boot. OUT/package holds Debian's `ignition`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
debian=$1/root
modules=$(echo "$1"/boot/lib/modules/*)
cd "$3"

mkdir -p root/bin root/etc "root/lib/modules/${modules##*/}"
cp package/usr/lib/dracut/modules.d/30ignition/ignition root/bin/
cp "$modules/kernel/drivers/firmware/qemu_fw_cfg.ko" "root/lib/modules/${modules##*/}/"
echo qemu_fw_cfg.ko: >"root/lib/modules/${modules##*/}/modules.dep"
cp "$here/boot.sh" root/etc/ignition.sh
cp "$here/inittab" root/etc/

# Ignition runs the first two, and is linked with the third.
for program in /usr/sbin/useradd /usr/sbin/usermod /usr/sbin/blkid; do
  for file in $program $(chroot "$debian" /lib64/ld-linux-x86-64.so.2 --list $program | grep -o '/[^ ]*'); do
    mkdir -p "root$(dirname "$file")"
    chroot "$debian" cat "$file" >"root$file"
    chmod +x "root$file"
  done
done

qemu-img convert -O raw "$2" disk.raw
filesystem="disk.raw?offset=$((4 << 20))"
mkdir tiny
debugfs -R "rdump / tiny" "$filesystem"
cp --archive --remove-destination root/. tiny/
mke2fs -q -F -t ext4 -b 4096 -L root -d tiny -E offset=$((4 << 20)) -J size=4 disk.raw 59M
qemu-img convert -f raw -O qcow2 disk.raw ignition.qcow2
rm -rf disk.raw package root tiny
