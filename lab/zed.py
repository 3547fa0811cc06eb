"""The lab's cloud with the Keystone, Glance and Heat of Debian 12, in place of the part `openstack`."""

import sys
import sysconfig
from pathlib import Path

from lab import openstack, packages
from lab.cache import Cached
from lab.commands import run
from lab.openstack.release import Release

PACKAGES = openstack.PACKAGES

_PROGRAMS = ["python3-keystone", "python3-glance", "python3-heat", "python3-cheroot"]
_SETTINGS = ["glance-common", "heat-common"]

_RELEASE = Release(
    Cached("zed", [*_PROGRAMS, *_SETTINGS]),
    services=("keystone", "glance", "heat"),
    modules="lab.openstack.inside.zed",
)


def _build(folder: Path) -> None:
    """The packages are unpacked and not installed, which would bring the machine a new systemd and sudo."""
    libraries = [name for name in packages.missing_for(_PROGRAMS) if name.startswith("python3-")]
    packages.unpack([*libraries, *_SETTINGS], folder)
    (folder / "etc/glance/glance-api-paste.ini").symlink_to(
        folder / "usr/share/glance-common/glance-api-paste.ini"
    )
    run([sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder])
    unpacked = folder / "usr/lib/python3/dist-packages"
    (folder / f"lib/python{sysconfig.get_python_version()}/site-packages/zed.pth").write_text(
        f"import site, sys; sys.pycache_prefix = {str(folder / 'bytecode')!r}; "
        f"site.addsitedir({str(unpacked)!r})\n"
    )


def install() -> None:
    _RELEASE.environment.ensure("unpacking OpenStack Zed from Debian's packages", _build)
    openstack.install(_RELEASE)


def start() -> None:
    openstack.start(_RELEASE)


def environment() -> dict[str, str]:
    return {}
