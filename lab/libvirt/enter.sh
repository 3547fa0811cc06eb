#!/bin/sh
# enter.sh FOLDER COMMAND...
# Run in a new mount namespace. Puts FOLDER's files where libvirt looks for the machine's own.
set -eu
folder=$1
shift

bind_folder() {
  mkdir -p "$folder/$1" "$2"
  mount --bind "$folder/$1" "$2"
}

bind_folder run /run
# libvirt locks a console there while someone has it open.
mkdir -p /run/lock
bind_folder etc /etc/libvirt
bind_folder lib /var/lib/libvirt
bind_folder log /var/log/libvirt
bind_folder cache /var/cache/libvirt
bind_folder swtpm-log /var/log/swtpm
bind_folder swtpm-ca /var/lib/swtpm-localca
chown tss /var/lib/swtpm-localca
mount --bind "$folder/passwd" /etc/passwd
mount --bind "$folder/group" /etc/group

# A sysfs shows the network devices of the namespace that mounted it.
mount -t sysfs sysfs /sys

# libvirt offers KVM wherever this device opens, even if the processor cannot run it.
# What covers it must be closed to QEMU's account, or libvirt probes QEMU afresh for every call that needs it.
if [ -e /dev/kvm ]; then
  touch "$folder/no-kvm"
  chmod 000 "$folder/no-kvm"
  mount --bind "$folder/no-kvm" /dev/kvm
fi

exec "$@"
