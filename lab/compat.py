"""`npm run test:compat`: the CLI tests on the oldest and the newest Pulumi."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lab.cache import Cached
from lab.commands import LabError, run, run_main, say, step
from lab.paths import CHECKOUT
from lab.toolchains import build_go_program, from_conda_forge

CURRENT_CLI = "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi@v3.277.0"
CURRENT_NODE = "nodejs=24"
OLDEST_SDK = "3.216.0"


@dataclass(frozen=True)
class Versions:
    sdk: str
    # A folder to put in front of PATH, and a CLI to use in place of the lab's own.
    node: Path | None = None
    cli: Path | None = None


def _oldest() -> Versions:
    return Versions(sdk=OLDEST_SDK)


def _newest() -> Versions:
    cli = Cached("pulumi-cli", [CURRENT_CLI]).ensure(
        "building the current Pulumi CLI, which takes about ten minutes",
        lambda folder: build_go_program(CURRENT_CLI, folder / "pulumi"),
    )
    return Versions(sdk="latest", node=from_conda_forge(CURRENT_NODE), cli=cli / "pulumi")


def _passes(versions: Versions) -> bool:
    """Works in a copy of the checkout, so that the SDK under test is the only one that can be found."""
    env = dict(os.environ)
    if versions.node:
        env["PATH"] = f"{versions.node}{os.pathsep}{env['PATH']}"
    if versions.cli:
        env["LAB_PULUMI_CLI"] = str(versions.cli)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "checkout"
        shutil.copytree(CHECKOUT, copy, symlinks=True)
        with step(f"installing @pulumi/pulumi@{versions.sdk}"):
            install = ["npm", "install", "--no-save", "--ignore-scripts", f"@pulumi/pulumi@{versions.sdk}"]
            run(install, env=env, cwd=copy)
        # Without this stamp, the lab's scripts would put the locked SDK back.
        shutil.copy(copy / "package-lock.json", copy / "node_modules" / ".installed-lock")
        report = "`Node ${process.version}, SDK ${require('@pulumi/pulumi/package.json').version}`"
        tested = run(["node", "--print", report], env=env, cwd=copy)
        say(f"testing with {tested.strip()}")
        tests = ["tests/boot/quickstart.test.ts", "tests/cli/**/*.test.ts"]
        status = subprocess.run(["sh", "lab/scripts/test.sh", *tests], env=env, cwd=copy).returncode
        if run(["node", "--print", report], env=env, cwd=copy) != tested:
            raise LabError("the SDK changed while the tests ran")
        return status == 0


def main() -> None:
    known = {"oldest": _oldest, "newest": _newest}
    names = sys.argv[1:] or list(known)
    if not set(names) <= set(known):
        raise LabError(f"choose from: {', '.join(known)}")
    failed = [name for name in names if not _passes(known[name]())]
    if failed:
        raise LabError(f"the tests fail on the {' and the '.join(failed)} versions")


if __name__ == "__main__":
    run_main(main)
