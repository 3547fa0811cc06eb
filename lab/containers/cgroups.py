"""The containers' cgroups, which belong to the machine and so outlast the lab's namespaces."""

import hashlib
import os
from pathlib import Path

from lab.paths import STATE

# Relative, so that the containers stay within the limits of whoever started the lab.
PARENT = f"pulumi-lab-{hashlib.sha256(bytes(STATE.resolve())).hexdigest()[:12]}"


def _deepest_first() -> list[Path]:
    # Unlike `glob`, this passes over the cgroups that others remove meanwhile.
    groups = (Path(folder) for folder, _, _ in os.walk("/sys/fs/cgroup", topdown=False))
    return [group for group in groups if PARENT in group.parts]


def thaw() -> None:
    """Under cgroup v1, a paused container cannot be killed."""
    for group in _deepest_first():
        state = group / "freezer.state"
        if state.exists():
            state.write_text("THAWED")


def remove() -> None:
    for group in _deepest_first():
        group.rmdir()
