#!/bin/sh
# Runs Ignition as an initramfs does. /sysroot stands in for the system that it sets up, which has the account `core`.
mkdir -p /sysroot/etc /sysroot/home/core
cd /sysroot || exit
printf 'root:x:0:0::/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n' >etc/passwd
printf 'root:x:0:\ncore:x:1000:\n' >etc/group
touch etc/shadow
chown 1000:1000 home/core

# Ignition always labels what it has written, and this guest has no SELinux.
mkdir -p etc/selinux
echo SELINUXTYPE=none >etc/selinux/config
printf '#!/bin/sh\ncat >/dev/null\n' >/bin/setfiles
chmod +x /bin/setfiles

export PATH=/usr/sbin:/bin
for stage in fetch-offline files; do
  ignition --platform=qemu --root=/sysroot --stage=$stage --log-to-stdout || exit
done
echo "Ignition has finished"
