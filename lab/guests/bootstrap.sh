#!/bin/sh
# bootstrap.sh OUT
# Installs Debian into OUT/root, and unpacks the packages that only the boot needs into OUT/boot.
set -eu
out=$1

# Installing the kernel would build an initramfs, which is slow both to make and to run.
# shellcheck disable=SC2016 # mmdebstrap's shell expands these.
unpack_boot='
  export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"
  cd "$1/tmp"
  kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n "s/^ *Depends: //p")
  apt-get -o APT::Sandbox::User=root download "$kernel" busybox-static \
    grub-common grub-pc-bin grub-efi-amd64-bin
  for package in *.deb; do dpkg-deb --extract "$package" "$1/../boot"; done
  rm ./*.deb'

# The mount namespace keeps the chroot's /proc and /dev from outliving an interrupted build.
unshare --mount mmdebstrap --variant=apt --mode=root \
  --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' \
  --include=systemd-sysv,dbus,udev,e2fsprogs,sudo,ifupdown,isc-dhcp-client,iproute2 \
  --include=cloud-init,cloud-guest-utils,openssh-server,qemu-guest-agent \
  --customize-hook="set -e; $unpack_boot" \
  bookworm "$out/root"

depmod --basedir "$out/boot" "$(ls "$out/boot/lib/modules")"
