"""virt-install and virt-customize. Run as a module, this installs them and prints the latter's folder."""

import shlex
from pathlib import Path

from lab import packages
from lab.cache import Cached
from lab.commands import run, run_main

# libguestfs depends on an init system, udev, LVM, a boot loader and a kernel, so it gets a Debian of its own.
_DEBIAN = [
    *["--variant=apt", "--mode=root", "--dpkgopt=force-unsafe-io"],
    "--dpkgopt=path-exclude=/usr/share/doc/*",
    "--include=guestfs-tools,linux-image-cloud-amd64,tiny-initramfs",
    "bookworm",
]

# The program sees the working folder, under the same path, and has no network.
_ENTER = """\
#!/bin/sh
[ -n "${{ENTERED-}}" ] || ENTERED=1 exec unshare --mount --net "$0" "$@"
set -eu
root={root}
mount -t tmpfs tmpfs "$root/tmp"
for folder in /dev /proc /sys "$PWD"; do
  mkdir -p "$root$folder"
  mount --rbind "$folder" "$root$folder"
done
# /dev/kvm may open where the processor cannot run it.
grep -qwE 'vmx|svm' /proc/cpuinfo || emulate=force_tcg
exec env -i PATH=/usr/sbin:/usr/bin LIBGUESTFS_BACKEND=direct LIBGUESTFS_BACKEND_SETTINGS="${{emulate-}}" \\
  chroot "$root" {program} "$@"
"""


def _build(folder: Path) -> None:
    root = folder / "root"
    run(["unshare", "--mount", "mmdebstrap", *_DEBIAN, root])
    for program in ("virt-customize", "virt-filesystems"):
        (folder / program).write_text(_ENTER.format(root=shlex.quote(str(root)), program=program))
        (folder / program).chmod(0o755)
    # The first start builds the appliance, which is no part of what is measured.
    run([folder / "virt-filesystems", "--add", "/dev/null"], cwd=Path("/tmp"))


def install() -> Path:
    packages.install(["mmdebstrap", "virtinst"])
    return Cached("libguestfs", [*_DEBIAN, _ENTER]).ensure("installing libguestfs", _build)


if __name__ == "__main__":
    run_main(lambda: print(install()))
