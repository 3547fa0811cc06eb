"""The lab's own containerd and dockerd."""

import json
import socket
from pathlib import Path

from lab import namespace
from lab.commands import run
from lab.containers import cgroups, programs
from lab.paths import STATE

FOLDER = STATE / "containers"
SOCKET = FOLDER / "docker.sock"
DAEMON_ENV = {"PATH": f"{programs.SEARCH_PATH}:{namespace.DAEMON_ENV['PATH']}"}

_DATA = FOLDER / "data"
_DATA_BYTES = 32 << 30
_CONTAINERD_SOCKET = FOLDER / "containerd.sock"

_CONTAINERD = f"""\
version = 2
root = {json.dumps(str(_DATA / "containerd"))}
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = {json.dumps(str(_CONTAINERD_SOCKET))}
"""

_DOCKERD = {
    "hosts": [f"unix://{SOCKET}"],
    "containerd": str(_CONTAINERD_SOCKET),
    "data-root": str(_DATA / "docker"),
    "deprecated-key-path": str(FOLDER / "key.json"),
    "storage-driver": "btrfs",
    "exec-opts": ["native.cgroupdriver=cgroupfs"],
    "cgroup-parent": cgroups.PARENT,
    "group": "root",
    # The firewall is libvirt's, and the only bridges are those of Neutron's networks.
    "bridge": "none",
    "iptables": False,
    "ip-masq": False,
    "userland-proxy": False,
    # Containers would otherwise be told of the machine's name servers.
    "dns": ["127.0.0.1"],
    "log-level": "warn",
}


def _accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def _mount_data() -> None:
    """Docker limits a container's disk only on Btrfs, or on XFS with quotas, which not every kernel has."""
    image = FOLDER / "data.btrfs"
    if not image.exists():
        partial = image.with_suffix(".partial")
        with partial.open("wb") as file:
            file.truncate(_DATA_BYTES)
        run(["mkfs.btrfs", "--quiet", partial], env=namespace.DAEMON_ENV)
        partial.rename(image)
    namespace.mount(str(image), _DATA, "--types=btrfs", "--options=loop")


def start() -> None:
    _DATA.mkdir(parents=True, exist_ok=True)
    _mount_data()
    (FOLDER / "containerd.toml").write_text(_CONTAINERD)
    (FOLDER / "daemon.json").write_text(json.dumps(_DOCKERD, indent=2))
    containerd = ["containerd", f"--config={FOLDER}/containerd.toml"]
    namespace.start_daemon(
        "containerd", containerd, ready=lambda: _accepts(_CONTAINERD_SOCKET), env=DAEMON_ENV
    )
    dockerd = ["dockerd", f"--config-file={FOLDER}/daemon.json"]
    namespace.start_daemon("dockerd", dockerd, ready=lambda: _accepts(SOCKET), env=DAEMON_ENV)


def environment() -> dict[str, str]:
    return {
        "DOCKER_HOST": f"unix://{SOCKET}",
        "DOCKER_CONFIG": str(FOLDER / "client"),
        "PATH": str(programs.CLIENTS),
    }


def client(*arguments: str | Path, stdin: str = "") -> str:
    return run([programs.CLIENTS / "docker", *arguments], env=environment(), stdin=stdin)
