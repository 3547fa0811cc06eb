#!/bin/sh
# image.sh OUT
# Builds OUT/arm.raw: an EFI partition with Debian's arm64 cloud kernel and BusyBox. Nothing of arm64 is run.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir "$1/work"
cd "$1/work"

mmdebstrap --variant=extract --architectures=arm64 \
  --include=linux-image-cloud-arm64,busybox-static,systemd-boot-efi bookworm debian
version=$(ls debian/lib/modules)
depmod --basedir debian "$version"

mkdir -p initramfs/bin initramfs/dev initramfs/proc initramfs/sys initramfs/seed initramfs/modules
cp debian/bin/busybox initramfs/bin/
install "$here/init.sh" initramfs/init
modprobe --dirname debian --set-version "$version" --show-depends --all \
  virtio_pci virtio_scsi sr_mod isofs virtio_net button evdev >needed
awk '$1 == "insmod" && !seen[$2]++ { print NR + 100, $2 }' needed |
  while read -r order module; do cp "$module" "initramfs/modules/$order.ko"; done

mkdir -p esp/EFI/BOOT esp/loader/entries
(cd initramfs && find . | cpio --quiet --create --format=newc) >esp/initrd
cp "debian/boot/vmlinuz-$version" esp/vmlinuz
cp debian/usr/lib/systemd/boot/efi/systemd-bootaa64.efi esp/EFI/BOOT/BOOTAA64.EFI
cat >esp/loader/entries/linux.conf <<END
linux /vmlinuz
initrd /initrd
options console=ttyAMA0 scsi_mod.scan=sync quiet cryptomgr.notests
END

mkfs.vfat -C esp.img $((62 << 10))
mcopy -s -i esp.img esp/* ::
truncate --size=64M ../arm.raw
printf 'label: gpt\nstart=1MiB, size=62MiB, type="EFI System"\n' | sfdisk --quiet ../arm.raw
dd if=esp.img of=../arm.raw bs=1M seek=1 conv=notrunc,sparse status=none
cd ..
rm -rf work
