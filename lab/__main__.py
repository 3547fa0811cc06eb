"""`npm run lab -- up | down | reset | exec CMD...`"""

import argparse
import importlib
import os
import re
import shutil
from functools import partial
from typing import Protocol, cast

from lab import namespace, packages, processes
from lab.cache import locked
from lab.commands import LabError, in_parallel, run_main, say
from lab.containers import cgroups
from lab.paths import PIDS, STATE


class Part(Protocol):
    """A module that provides one part of the lab. Every step may be repeated."""

    PACKAGES: list[str]

    def install(self) -> None:
        """Fills the cache. This is the only step that may reach a package registry."""

    def start(self) -> None:
        """Starts whatever is not running, and returns once it all answers."""

    def environment(self) -> dict[str, str]:
        """What a command under `exec` needs to find this part. A `PATH` goes in front of the user's."""


PARTS = ["pulumi", "files", "libvirt", "containers", "openstack", "guests", "seeding"]

# Large installs that few tests need. `up` starts one only when it is named.
OPTIONAL_PARTS = ["arm", "ceph", "hosts", "zed"]

# The user's own clouds, hosts, back ends and proxies must not leak into a command in the lab.
_OUTSIDE_SETTING = re.compile(r"OS_.*|PULUMI_.*|LIBVIRT_.*|DOCKER_.*|(?i:(https?|all|no)_proxy)")


def _load(names: list[str]) -> list[Part]:
    return [cast(Part, importlib.import_module(f"lab.{name}")) for name in names]


def _install_and_start(part: Part) -> None:
    part.install()
    part.start()


def up(names: list[str]) -> None:
    parts = _load(names)
    packages.install([*namespace.PACKAGES, *(package for part in parts for package in part.PACKAGES)])
    namespace.start()
    in_parallel(partial(_install_and_start, part) for part in parts)
    say(f"up, with its data and logs in {STATE}")


def _stop() -> None:
    cgroups.thaw()
    namespace.stop()
    cgroups.remove()


def down(daemons: list[str]) -> None:
    for name in daemons:
        if not (PIDS / name).exists():
            known = ", ".join(sorted(path.name for path in PIDS.glob("*"))) or "none"
            raise LabError(f"no daemon is called {name}. Those started are: {known}.")
        processes.stop(name)
    if not daemons:
        _stop()
        say("down")


def wipe() -> None:
    _stop()
    if STATE.exists() and any(STATE.iterdir()) and not PIDS.exists():
        raise LabError(f"{STATE} holds something other than a lab. Point LAB_STATE at a new folder.")
    shutil.rmtree(STATE, ignore_errors=True)


def execute(command: list[str]) -> None:
    entered = [str(word) for word in namespace.inside(command)]
    env = {name: value for name, value in os.environ.items() if not _OUTSIDE_SETTING.fullmatch(name)}
    for part in _load([*PARTS, *OPTIONAL_PARTS]):
        settings = part.environment()
        if "PATH" in settings:
            settings["PATH"] += os.pathsep + env["PATH"]
        env.update(settings)
    os.execvpe(entered[0], entered, {**env, "LAB_STATE": str(STATE)})


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="npm run lab --", description="Drives the lab. See docs/lab.md.")
    parts = [*PARTS, *OPTIONAL_PARTS]
    verbs = parser.add_subparsers(dest="verb", required=True)
    for verb, text in {
        "up": "install what is missing, and start what is not running",
        "reset": "stop, delete all data, and start afresh",
    }.items():
        verbs.add_parser(verb, help=text).add_argument("names", nargs="*", metavar="PART", help=str(parts))
    verbs.add_parser("down", help="stop, keeping the data").add_argument("names", nargs="*", metavar="DAEMON")
    verbs.add_parser("wipe", help="stop, and delete all data")
    verbs.add_parser("exec", help="run a command in the lab").add_argument("names", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.verb == "exec" and not arguments.names:
        parser.error("exec needs a command, such as `exec pulumi preview`")
    if arguments.verb in ("up", "reset") and not set(arguments.names) <= set(parts):
        parser.error(f"the lab's parts are {', '.join(parts)}")
    return arguments


def main() -> None:
    arguments = _arguments()
    namespace.require_privileges()
    if arguments.verb == "exec":
        execute(arguments.names)
    with locked(STATE.with_name(f"{STATE.name}.lock")):
        if arguments.verb == "down":
            down(arguments.names)
        if arguments.verb in ("wipe", "reset"):
            wipe()
        if arguments.verb in ("up", "reset"):
            up(arguments.names or PARTS)


if __name__ == "__main__":
    run_main(main)
