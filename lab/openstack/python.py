"""The one Python environment that holds every OpenStack service and client."""

import sys
import sysconfig
from pathlib import Path

from lab.cache import Cached
from lab.commands import run

REQUIREMENTS = Path(__file__).with_name("requirements.txt")

_UV = "uv==0.13.15"

# Neutron and Zun load drivers only through the entry points of an installed package.
_ENTRY_POINTS = """
[neutron.ml2.mechanism_drivers]
lab = lab.openstack.drivers.neutron:Driver
[zun.container.driver]
lab = lab.openstack.drivers.zun:Driver
[zun.network.driver]
lab = lab.openstack.drivers.zun:Network
[zun.capsule.driver]
lab = lab.openstack.drivers.zun:Driver
"""

ENVIRONMENT = Cached("openstack", [REQUIREMENTS, _ENTRY_POINTS, sysconfig.get_python_version()])


def interpreter() -> Path:
    return ENVIRONMENT.path / "bin" / "python"


def _build(folder: Path) -> None:
    run([sys.executable, "-m", "venv", folder])
    run([folder / "bin" / "pip", "install", "--quiet", _UV])
    options = ["--no-cache", "--no-config", "--no-deps", f"--python={interpreter()}"]
    run([folder / "bin" / "uv", "pip", "install", *options, f"--requirements={REQUIREMENTS}"])

    libraries = folder / "lib" / f"python{sysconfig.get_python_version()}" / "site-packages"
    drivers = libraries / "lab_drivers-0.dist-info"
    drivers.mkdir()
    (drivers / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-drivers\nVersion: 0\n")
    (drivers / "entry_points.txt").write_text(_ENTRY_POINTS)

    # Most modules are never imported, so each is compiled on first use. None is written in the checkout.
    (libraries / "bytecode.pth").write_text(
        f"import sys; sys.pycache_prefix = {str(folder / 'bytecode')!r}\n"
    )

    # Heat brings in Blazar's client, whose broken plugin would print an error on every `openstack` command.
    for entry_points in libraries.glob("python_blazarclient-*.dist-info/entry_points.txt"):
        entry_points.unlink()

    # A folder for PATH that does not shadow the machine's python3.
    (folder / "clients").mkdir()
    (folder / "clients" / "openstack").symlink_to(folder / "bin" / "openstack")


def install() -> None:
    ENVIRONMENT.ensure("installing OpenStack from PyPI", _build)
