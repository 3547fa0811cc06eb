"""Three bootable guest images, built from Debian's packages. See docs/lab-libvirt.md."""

import shutil
from pathlib import Path

from lab import files, packages
from lab.cache import Cached
from lab.commands import run

PACKAGES = ["cpio", "dosfstools", "e2fsprogs", "fdisk", "kmod", "mmdebstrap", "mtools", "qemu-utils"]

_HERE = Path(__file__).parent


def _sources(*patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in _HERE.glob(pattern) if path.is_file())


# Cached apart from the images, because this is the slow step.
_DEBIAN = Cached("debian", _sources("bootstrap.sh"))
_IMAGES = Cached("guests", _sources("*.sh", "guest/**/*", "tiny/**/*"))
_IGNITION = Cached("ignition-guest", [*_IMAGES.recipe, *_sources("ignition/*")])


def _build_ignition_guest(out: Path) -> None:
    packages.unpack(["ignition"], out / "package")
    run(["sh", _HERE / "ignition" / "image.sh", _DEBIAN.path, _IMAGES.path / "tiny.qcow2", out])


def install() -> None:
    debian = _DEBIAN.ensure(
        "installing Debian for the guests", lambda out: run(["sh", _HERE / "bootstrap.sh", out])
    )
    _IMAGES.ensure("building the guest images", lambda out: run(["sh", _HERE / "images.sh", debian, out]))
    _IGNITION.ensure("building the guest that runs Ignition", _build_ignition_guest)


def start() -> None:
    files.FOLDER.mkdir(parents=True, exist_ok=True)
    for name in ("guest.qcow2", "tiny.qcow2"):
        link = files.FOLDER / name
        if link.resolve() != _IMAGES.path / name:
            link.unlink(missing_ok=True)
            link.symlink_to(_IMAGES.path / name)
    shutil.copy(_IMAGES.path / "SHA256SUMS", files.FOLDER)


def environment() -> dict[str, str]:
    return {
        "LAB_GUEST_IMAGE": str(_IMAGES.path / "guest.qcow2"),
        "LAB_TINY_IMAGE": str(_IMAGES.path / "tiny.qcow2"),
        "LAB_IGNITION_IMAGE": str(_IGNITION.path / "ignition.qcow2"),
        "LAB_GUEST_ROOT": str(_DEBIAN.path / "root"),
    }
