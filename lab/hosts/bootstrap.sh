#!/bin/sh
# bootstrap.sh OUT
# Installs Debian 13 into OUT/root, with what its cloud image has and what a KVM host is given.
set -eu

# The mount namespace keeps the chroot's /proc and /dev from outliving an interrupted build.
unshare --mount mmdebstrap --variant=apt --mode=root \
  --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' \
  --include=linux-image-cloud-amd64,initramfs-tools,zstd,systemd-sysv,dbus,libpam-systemd,udev,apparmor \
  --include=e2fsprogs,sudo,iproute2,netplan.io,cloud-init,cloud-guest-utils,openssh-server,qemu-guest-agent \
  --include=libvirt-daemon-system,libvirt-clients,polkitd,dnsmasq-base,qemu-system-x86,qemu-utils,ovmf \
  --include=libvirt-daemon-driver-storage-logical,lvm2,nfs-kernel-server,swtpm,swtpm-tools,virtiofsd \
  trixie "$1/root"
