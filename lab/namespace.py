"""The lab's namespaces.

Its network has no way out. Its daemons also share a process namespace, so that ending the first
process ends them all, with the guests and helpers that they started, and nothing else.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from lab import processes
from lab.commands import Command, LabError, run
from lab.paths import STATE

PACKAGES = ["iproute2", "util-linux", "mount", "procps", "curl"]

# Daemons get a small environment of their own: no proxy or credential of the user's reaches them.
DAEMON_ENV = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}

_NAME = "namespace"
_INIT = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); signal.pause()"


def require_privileges() -> None:
    if os.geteuid() != 0:
        raise LabError(
            "the lab needs root, to install packages and to make its namespaces. "
            'Run the same command after `sudo env "PATH=$PATH"`.'
        )
    probe = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, text=True)
    if probe.returncode != 0:
        raise LabError(
            f"the lab cannot make namespaces ({probe.stderr.strip()}). It needs CAP_SYS_ADMIN and "
            "CAP_NET_ADMIN: use a VM, or start the container with --privileged."
        )


def _init_pid() -> int | None:
    pid = processes.pid_of(_NAME)
    if pid is None:
        return None
    children = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True).stdout.split()
    return int(children[0]) if children else None


def is_up() -> bool:
    return _init_pid() is not None


def _enter(*kinds: str) -> list[str | Path]:
    pid = _init_pid()
    if pid is None:
        raise LabError("the lab is not running. Start it with `npm run lab -- up`.")
    return ["nsenter", f"--target={pid}", *kinds, "--"]


def inside(command: Command) -> list[str | Path]:
    """The same command, on the lab's network."""
    return [*_enter("--net"), *command]


def mount(source: str, target: Path, *options: str) -> None:
    """Mounts it once, for the lab's daemons alone. It goes when the lab stops."""
    enter = _enter("--pid", "--mount")
    marker = target / ".mounted-by-lab"
    if subprocess.run([*enter, "test", "-e", marker]).returncode != 0:
        run([*enter, "mount", *options, source, target], env=DAEMON_ENV)
        run([*enter, "touch", marker], env=DAEMON_ENV)


def start() -> None:
    if not is_up():
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
        processes.spawn(_NAME, [*unshare, sys.executable, "-c", _INIT], DAEMON_ENV)
        processes.wait_until_ready(_NAME, is_up)
    run(inside(["ip", "link", "set", "lo", "up"]), env=DAEMON_ENV)
    # Daemons keep sockets here under fixed names, which would meet the machine's and other labs'.
    mount("lab", Path("/run"), "--types=tmpfs", "--options=mode=755")


def _has_loop_devices() -> bool:
    files = run(["losetup", "--list", "--noheadings", "--output=BACK-FILE"], env=DAEMON_ENV)
    return any(Path(file).is_relative_to(STATE.resolve()) for file in files.splitlines())


def stop() -> None:
    processes.stop(_NAME)
    # The kernel undoes the lab's mounts a moment after its last process has ended.
    deadline = time.monotonic() + 60
    while _has_loop_devices():
        if time.monotonic() > deadline:
            raise LabError(f"a file in {STATE} is still in use as a loop device. See `losetup --list`.")
        time.sleep(0.05)


def start_daemon(
    name: str, command: Command, *, ready: Callable[[], bool], env: Mapping[str, str] | None = None
) -> None:
    """Starts a foreground program in the lab unless it is running, and waits until it is ready."""
    if processes.pid_of(name) is None:
        processes.spawn(name, [*_enter("--net", "--pid", "--mount"), *command], {**DAEMON_ENV, **(env or {})})
    processes.wait_until_ready(name, ready)


def listens(port: int) -> bool:
    """Whether something in the lab accepts IPv4 connections on this port."""
    pid = processes.pid_of(_NAME)
    sockets = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]]
    return any(fields[1].endswith(f":{port:04X}") and fields[3] == "0A" for fields in sockets)
