"""The programs that edit a disk offline, and those that tests make images and check seeds with."""

import sys
from pathlib import Path

from lab.cache import Cached
from lab.commands import run

PACKAGES = [
    "attr",
    "btrfs-progs",
    "e2fsprogs",
    "fdisk",
    "fuse3",
    "gpg",
    "gpg-agent",
    "libnbd-bin",
    "opendoas",
    "openssh-client",
    "qemu-utils",
    "xfsprogs",
    "xorriso",
    "xz-utils",
]

# Salt, with only what its configuration loader and its keys need.
SALT_LIBRARIES = [
    "cffi==2.1.1",
    "cryptography==51.0.1",
    "distro==1.9.0",
    "Jinja2==3.1.6",
    "looseversion==1.3.0",
    "MarkupSafe==3.0.4",
    "msgpack==1.2.4",
    "packaging==26.4",
    "pycparser==3.12",
    "PyYAML==6.0.5",
    "salt==3008.6",
    "tornado==6.6.2",
]

_ENVIRONMENT = Cached("salt", SALT_LIBRARIES)


def _build(folder: Path) -> None:
    run([sys.executable, "-m", "venv", folder])
    run([folder / "bin" / "pip", "install", "--quiet", "--no-deps", "--no-compile", *SALT_LIBRARIES])


def install() -> None:
    _ENVIRONMENT.ensure("installing Salt and PyYAML", _build)


def start() -> None:
    """Nothing here is a daemon."""


def environment() -> dict[str, str]:
    return {"LAB_SALT_PYTHON": str(_ENVIRONMENT.path / "bin" / "python")}
