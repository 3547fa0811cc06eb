"""Background processes that outlive the command that started them, known by their id alone."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from lab.commands import Command, LabError, last_lines
from lab.paths import LOGS, PIDS


def _identity(pid: int) -> str | None:
    """The boot and the start time, which tell a process from a later one with the same id."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if state == "Z" else f"{boot}:{fields[18]}"


def pid_of(name: str) -> int | None:
    try:
        pid, identity = (PIDS / name).read_text().split()
    except FileNotFoundError:
        return None
    return int(pid) if _identity(int(pid)) == identity else None


def spawn(name: str, command: Command, env: Mapping[str, str]) -> None:
    LOGS.mkdir(parents=True, exist_ok=True)
    PIDS.mkdir(parents=True, exist_ok=True)
    with (LOGS / f"{name}.log").open("ab") as log:
        process = subprocess.Popen(
            command,
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (PIDS / name).write_text(f"{process.pid} {_identity(process.pid)}")


def wait_until_ready(name: str, ready: Callable[[], bool], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        ended = pid_of(name) is None
        if ended or time.monotonic() > deadline:
            log = LOGS / f"{name}.log"
            what = "ended while starting" if ended else f"was not ready after {seconds:.0f} s"
            raise LabError(f"{name} {what}. The end of {log}:\n{last_lines(log.read_text(errors='replace'))}")
        time.sleep(0.1)


def _group_is_alive(group: int) -> bool:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _parent, its_group = stat.read_text().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                return True
    return False


def stop(name: str) -> None:
    """Kills the process group that `spawn` made, and waits until it has gone."""
    pid = pid_of(name)
    if pid is not None:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        while _group_is_alive(pid):
            time.sleep(0.05)
    (PIDS / name).unlink(missing_ok=True)
