"""Docker and two registries, on which Zun runs its containers. See docs/lab-containers.md."""

from lab.cache import locked
from lab.containers import docker, programs, registries

PACKAGES = ["btrfs-progs", "e2fsprogs", "iptables", "libdevmapper1.02.1", "libseccomp2"]


def install() -> None:
    programs.install()


def start() -> None:
    # OpenStack starts this part too, for Zun.
    with locked(docker.FOLDER / "lock"):
        docker.start()
        registries.start()


def environment() -> dict[str, str]:
    return {**docker.environment(), **registries.environment()}
