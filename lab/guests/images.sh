#!/bin/sh
# images.sh DEBIAN OUT
# Builds guest.qcow2 and tiny.qcow2 in OUT, from what bootstrap.sh left in DEBIAN. Nothing is mounted.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
debian=$1/root
boot=$1/boot
mkdir "$2/work"
cd "$2/work"

# Like Debian's cloud kernel itself, the guests have no SATA driver.
drivers="virtio_pci virtio_blk virtio_scsi sd_mod ata_piix sr_mod isofs
  virtio_net virtio_console virtio_rng button evdev"

# Everything after `quiet` saves time under emulation.
kernel_options="console=ttyS0 net.ifnames=0 scsi_mod.scan=sync quiet mitigations=off nokaslr
  norandmaps cryptomgr.notests no_timer_check init_on_alloc=0 audit=0 lsm=capability"

make_initramfs() {
  mkdir -p initramfs/bin initramfs/dev initramfs/proc initramfs/root initramfs/modules
  cp "$boot/bin/busybox" initramfs/bin/
  install "$here/initramfs.sh" initramfs/init
  # shellcheck disable=SC2086 # One word for each driver.
  modprobe --dirname "$boot" --set-version "$(ls "$boot/lib/modules")" --show-depends --all $drivers >needed
  awk '$1 == "insmod" && !seen[$2]++ { print NR + 100, $2 }' needed |
    while read -r order module; do cp "$module" "initramfs/modules/$order.ko"; done
  (cd initramfs && find . | cpio --quiet --create --format=newc) >initrd
}

# grub_image FORMAT OUTPUT MODULE...: by the unpacked program, so that the machine gets no boot loader.
grub_image() {
  format=$1 output=$2
  shift 2
  LD_LIBRARY_PATH="$debian/usr/lib/x86_64-linux-gnu" "$boot/usr/bin/grub-mkimage" \
    --directory="$boot/usr/lib/grub/$format" --format="$format" --output="$output" \
    --prefix=/boot --config=grub.cfg part_gpt ext2 search_label linux boot "$@"
}

make_grub() {
  cat >grub.cfg <<END
search.fs_label root root
linux /boot/vmlinuz $(echo "$kernel_options" | tr -d '\n')
initrd /boot/initrd
boot
END
  grub_image i386-pc core.img biosdisk
  grub_image x86_64-efi BOOTX64.EFI
  mkfs.vfat -C esp.img 2048
  mmd -i esp.img ::EFI ::EFI/BOOT
  mcopy -i esp.img BOOTX64.EFI ::EFI/BOOT/
}

# write_at OFFSET: standard input into the disk.
write_at() {
  dd of=disk.raw bs=64K seek="$1" oflag=seek_bytes conv=notrunc status=none
}

# make_disk NAME MIB: the folder NAME as a disk laid out like Debian's cloud images, root last.
make_disk() {
  mkdir -p "$1/boot"
  cp "$boot"/boot/vmlinuz-* "$1/boot/vmlinuz"
  cp initrd "$1/boot/"
  truncate --size="$2M" disk.raw
  sfdisk --quiet disk.raw <<END
label: gpt
disk.raw14: start=1MiB, size=1MiB, type="BIOS boot"
disk.raw15: start=2MiB, size=2MiB, type="EFI System"
disk.raw1: start=4MiB, size=$(($2 - 5))MiB, type="Linux root (x86-64)"
END
  mke2fs -q -t ext4 -b 4096 -L root -d "$1" -E offset=$((4 << 20)),lazy_itable_init=0 disk.raw "$(($2 - 5))M"
  write_at $((2 << 20)) <esp.img
  write_at $((1 << 20)) <core.img
  head --bytes=440 "$boot/usr/lib/grub/i386-pc/boot.img" | write_at 0
  # What grub-install would do: point the boot sector at sector 2048, and that one at 2049.
  printf '\000\010\000\000' | write_at $((0x5c))
  printf '\001\010\000\000' | write_at $(((1 << 20) + 0x1f4))
  qemu-img convert -f raw -O qcow2 disk.raw "../$1.qcow2"
  rm disk.raw
}

make_guest_root() {
  # These are hard links into the cache: a file may be replaced or removed, never edited.
  cp --archive --link "$debian" guest
  cp --recursive --remove-destination "$here/guest/." guest/
  rm -rf guest/etc/ssh/ssh_host_* guest/etc/apt/sources.list guest/etc/apt/sources.list.d/* \
    guest/etc/apt/preferences.d/* guest/etc/machine-id guest/var/lib/dbus/machine-id guest/etc/resolv.conf \
    guest/etc/systemd/system/timers.target.wants guest/lib/systemd/system/timers.target.wants
  touch guest/etc/machine-id guest/etc/resolv.conf guest/etc/.updated guest/var/.updated
  trim_guest_boot
}

trim_guest_boot() {
  # cloud-init works without these, and importing them is slow.
  rm -r guest/usr/lib/python3/dist-packages/jsonschema guest/usr/lib/python3/dist-packages/charset_normalizer
  for unit in cloud-init-local cloud-init cloud-config cloud-final; do
    sed -e 's|^ExecStart=/usr/bin/cloud-init|ExecStart=/usr/local/lib/cloud-init-stage.sh|' \
      -e '/^\[Unit\]/a Requires=cloud-init-stages.service\nAfter=cloud-init-stages.service' \
      "guest/lib/systemd/system/$unit.service" >"guest/etc/systemd/system/$unit.service"
  done
  find guest/lib/systemd/system-generators -type f ! -name cloud-init-generator -delete
  find guest/lib/udev/rules.d -type f ! -name '*-qemu-guest-agent.rules' ! -name 50-udev-default.rules \
    ! -name 60-persistent-storage.rules ! -name 70-power-switch.rules ! -name 99-systemd.rules -delete
  for unit in dev-hugepages.mount dev-mqueue.mount e2scrub_reap.service getty.target modprobe@.service \
    proc-sys-fs-binfmt_misc.automount sys-fs-fuse-connections.mount sys-kernel-config.mount \
    sys-kernel-debug.mount sys-kernel-tracing.mount systemd-binfmt.service systemd-journal-flush.service \
    systemd-modules-load.service systemd-pstore.service systemd-random-seed.service \
    systemd-remount-fs.service systemd-sysctl.service systemd-sysusers.service \
    systemd-tmpfiles-setup-dev.service systemd-update-utmp.service systemd-update-utmp-runlevel.service; do
    ln -s /dev/null "guest/etc/systemd/system/$unit"
  done
}

make_tiny_root() {
  mkdir -p tiny/bin tiny/sbin tiny/dev tiny/proc tiny/sys tiny/run tiny/tmp tiny/root
  cp --recursive "$here/tiny/." tiny/
  cp "$boot/bin/busybox" tiny/bin/
  for applet in $(tiny/bin/busybox --list | grep -vx busybox); do ln -s busybox "tiny/bin/$applet"; done
  ln -s ../bin/busybox tiny/sbin/init
  for file in /usr/sbin/qemu-ga $(chroot "$debian" /lib64/ld-linux-x86-64.so.2 --list /usr/sbin/qemu-ga | grep -o '/[^ ]*'); do
    mkdir -p "tiny$(dirname "$file")"
    chroot "$debian" cat "$file" >"tiny$file"
    chmod +x "tiny$file"
  done
}

make_initramfs
make_grub
make_guest_root
make_disk guest 1024
make_tiny_root
make_disk tiny 64
cd ..
rm -rf work
sha256sum guest.qcow2 tiny.qcow2 >SHA256SUMS
