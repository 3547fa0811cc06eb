"""Installs the Debian packages that the lab needs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.cache import locked
from lab.commands import LabError, run, step
from lab.paths import CACHE

_APT = ["apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=600"]


def _is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, text=True).stdout == "installed"


@contextmanager
def _no_service_starts() -> Iterator[None]:
    """Debian starts a package's daemon on installing it. The lab runs its own, so the host's must not."""
    policy = Path("/usr/sbin/policy-rc.d")
    if policy.exists():
        yield
        return
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    try:
        yield
    finally:
        policy.unlink()


def install(packages: Iterable[str]) -> None:
    wanted = sorted(set(packages))
    if not shutil.which("apt-get"):
        raise LabError(
            "the lab installs Debian packages, and this machine has no apt-get. "
            f"Run it on Debian 12, in a VM if need be. It needs: {' '.join(wanted)}"
        )
    with locked(CACHE / "lock" / "apt"):
        missing = [package for package in wanted if not _is_installed(package)]
        if not missing:
            return
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        with step(f"installing Debian packages ({' '.join(missing)})"), _no_service_starts():
            run([*_APT, "update"], env=env)
            run([*_APT, "install", "--no-install-recommends", *missing], env=env)


def missing_for(packages: Iterable[str]) -> list[str]:
    """What installing the packages would add to this machine, themselves included."""
    with locked(CACHE / "lock" / "apt"):
        run([*_APT, "update"])
        plan = run([*_APT, "install", "--simulate", "--no-install-recommends", *packages])
    return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]


def unpack(packages: Iterable[str], folder: Path) -> None:
    """Puts the packages' files in a folder, and leaves the machine as it is."""
    with tempfile.TemporaryDirectory() as downloads:
        with locked(CACHE / "lock" / "apt"):
            run([*_APT, "update"])
            run([*_APT, "download", *packages], cwd=Path(downloads))
        for package in Path(downloads).iterdir():
            run(["dpkg-deb", "--extract", package, folder])
