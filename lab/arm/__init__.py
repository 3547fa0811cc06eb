"""QEMU and firmware for aarch64, and a small guest for them. See docs/lab-libvirt.md."""

from pathlib import Path

from lab.cache import Cached
from lab.commands import run

PACKAGES = [
    "cpio",
    "dosfstools",
    "fdisk",
    "kmod",
    "mmdebstrap",
    "mtools",
    "qemu-efi-aarch64",
    "qemu-system-arm",
]

_HERE = Path(__file__).parent
_IMAGE = Cached("arm-guest", [_HERE / "image.sh", _HERE / "init.sh"])


def install() -> None:
    _IMAGE.ensure("building the aarch64 guest", lambda out: run(["sh", _HERE / "image.sh", out]))


def start() -> None:
    """libvirt finds the emulator by itself."""


def environment() -> dict[str, str]:
    return {"LAB_ARM_IMAGE": str(_IMAGE.path / "arm.raw")}
