"""The real OpenStack services, one process each. See docs/lab-openstack.md."""

import json
import shutil
from functools import partial
from pathlib import Path

from lab import containers, namespace
from lab.cache import Cached
from lab.commands import in_parallel, run, step
from lab.openstack import python, settings
from lab.openstack.catalog import CLOUDS, DAEMONS, REGION, SECOND_REGION, Daemon
from lab.openstack.release import CURRENT, Release
from lab.paths import CHECKOUT, STATE

# Glance inspects and converts images with qemu-img.
PACKAGES = ["qemu-utils", *containers.PACKAGES]

_SOURCE = Path(__file__).parent
_FOLDER = STATE / "openstack"
_CLOUDS_FILE = _FOLDER / "clouds.yaml"


def _release_of(daemon: Daemon, wanted: Release) -> Release:
    return wanted if daemon.service in wanted.services else CURRENT


def _variables(home: Path) -> dict[str, str]:
    """Points a service at its own folder, by each of the ways in which they look for settings."""
    services = ("KEYSTONE", "GLANCE", "PLACEMENT", "NEUTRON", "NOVA")
    return {
        **namespace.DAEMON_ENV,
        **{f"OS_{service}_CONFIG_DIR": str(home) for service in services},
        "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
        "OS_NOVA_CONFIG_FILES": f"{python.ENVIRONMENT.path}/etc/nova/api-paste.ini;nova.conf",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PYTHONPATH": str(CHECKOUT),
        "PYTHONWARNINGS": "ignore",
    }


def _fresh_data(service: str, release: Release) -> Cached:
    recipe = [python.REQUIREMENTS, _SOURCE / "catalog.py", _SOURCE / "inside" / "databases.py"]
    return Cached(f"{release.environment.name}-{service}", recipe)


def _make_fresh_data(daemon: Daemon, release: Release) -> None:
    def build(home: Path) -> None:
        settings.write(daemon, home, release.environment.path)
        run(release.command("databases", daemon.service), env=_variables(home), cwd=home)

    _fresh_data(daemon.service, release).ensure(f"making {daemon.service}'s database", build)


def install(release: Release = CURRENT) -> None:
    in_parallel([python.install, containers.install])
    in_parallel(partial(_make_fresh_data, daemon, _release_of(daemon, release)) for daemon in DAEMONS)


def _start(daemon: Daemon, release: Release) -> None:
    home = _FOLDER / daemon.name
    if not home.exists():
        copy = home.with_suffix(".partial")
        shutil.copytree(_fresh_data(daemon.service, release).path, copy, dirs_exist_ok=True)
        copy.rename(home)
    settings.write(daemon, home, release.environment.path)
    if daemon.service == "zun":
        containers.start()
    command = release.command("daemons", daemon.name)
    namespace.start_daemon(
        daemon.name, command, ready=lambda: namespace.listens(daemon.port), env=_variables(home)
    )


def _write_clouds_file() -> None:
    regions = {"region_name": REGION, "regions": [REGION, SECOND_REGION]}
    clouds = {name: {"auth": account.auth, **regions} for name, account in CLOUDS.items()}
    # JSON is YAML too. The file is replaced in one step, since tests may be reading it.
    partial_file = _CLOUDS_FILE.with_suffix(".partial")
    partial_file.write_text(json.dumps({"clouds": clouds}, indent=2))
    partial_file.rename(_CLOUDS_FILE)


def start(release: Release = CURRENT) -> None:
    _FOLDER.mkdir(parents=True, exist_ok=True)
    _write_clouds_file()
    with step("starting OpenStack"):
        in_parallel(partial(_start, daemon, _release_of(daemon, release)) for daemon in DAEMONS)
        furnished = _FOLDER / "furnished"
        if not furnished.exists():
            run(namespace.inside(CURRENT.command("furnish")), env={**environment(), **_variables(_FOLDER)})
            furnished.touch()


def environment() -> dict[str, str]:
    return {
        "OS_CLIENT_CONFIG_FILE": str(_CLOUDS_FILE),
        "OS_CLOUD": "lab",
        "LAB_PYTHON": str(python.interpreter()),
        "PATH": str(python.ENVIRONMENT.path / "clients"),
    }
