"""Debian's container programs, unpacked rather than installed: the machine may have a Docker of its own."""

import shutil
from pathlib import Path

from lab import packages
from lab.cache import Cached
from lab.commands import run

_PACKAGES = ["busybox-static", "containerd", "docker-registry", "docker.io", "runc", "tini"]
_SERVE = Path(__file__).with_name("serve.sh")

_CACHED = Cached("containers", [*_PACKAGES, _SERVE])

SEARCH_PATH = f"{_CACHED.path}/usr/sbin:{_CACHED.path}/usr/bin"
CLIENTS = _CACHED.path / "clients"
ROOT_FILESYSTEM = _CACHED.path / "busybox.tar"


def _pack_root_filesystem(busybox: Path, root: Path) -> None:
    for folder in ("bin", "etc", "tmp", "www"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    shutil.copy(busybox, root / "bin")
    for tool in set(run([busybox, "--list"]).split()) - {"busybox"}:
        (root / "bin" / tool).symlink_to("busybox")
    shutil.copy(_SERVE, root / "bin" / "serve")
    (root / "bin" / "serve").chmod(0o755)
    (root / "etc" / "passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (root / "www" / "index.html").write_text("Hello from the lab.\n")
    run(["tar", "--create", f"--file={ROOT_FILESYSTEM}", f"--directory={root}", "."])


def _build(folder: Path) -> None:
    packages.unpack(_PACKAGES, folder)
    _pack_root_filesystem(folder / "bin" / "busybox", folder / "image")
    CLIENTS.mkdir()
    (CLIENTS / "docker").symlink_to(folder / "usr" / "bin" / "docker")


def install() -> None:
    _CACHED.ensure("unpacking Docker from Debian's packages", _build)
