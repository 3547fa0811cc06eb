"""The image of a stock Debian 13 KVM host, and a Salt master for it. See docs/lab-libvirt.md."""

from pathlib import Path

from lab.cache import Cached
from lab.commands import run
from lab.hosts import salt

PACKAGES = ["debian-archive-keyring", "e2fsprogs", "mmdebstrap", "openssh-client", "qemu-utils"]

_HERE = Path(__file__).parent
_PACKAGE_FILES = sorted(path for path in _HERE.glob("salt-minion/**/*") if path.is_file())

# Cached apart from the image, because this is the slow step.
_DEBIAN = Cached("debian13", [_HERE / "bootstrap.sh"])
_IMAGE = Cached("stock-host", [*_DEBIAN.recipe, *salt.LIBRARIES, _HERE / "image.sh", *_PACKAGE_FILES])


def install() -> None:
    minion = salt.install()
    debian = _DEBIAN.ensure("installing Debian 13", lambda out: run(["sh", _HERE / "bootstrap.sh", out]))
    _IMAGE.ensure(
        "building the stock host's image",
        lambda out: run(["sh", _HERE / "image.sh", debian / "root", minion, out]),
    )


def start() -> None:
    """The tests boot the host, since that is part of what they prove."""
    salt.start_master()


def environment() -> dict[str, str]:
    return {"LAB_STOCK_HOST_DIR": str(_IMAGE.path), **salt.environment()}
