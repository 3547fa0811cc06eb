"""Installs the checkers for the lab's Python and shell, and prints the folder that holds them."""

import shutil
import sys

from lab import packages
from lab.commands import run, run_main, step
from lab.paths import CHECKOUT

VERSIONS = ["ruff==0.17.8", "mypy==2.5.0"]


def main() -> None:
    # Beside the npm tools rather than in the lab's cache, so that linting needs no root.
    folder = CHECKOUT / "node_modules" / ".cache" / "linters"
    stamp = folder / "_".join(VERSIONS)
    if not stamp.exists():
        with step("installing ruff and mypy"):
            run([sys.executable, "-m", "venv", "--clear", folder])
            run([folder / "bin" / "pip", "install", "--quiet", *VERSIONS])
        stamp.touch()
    if not shutil.which("shellcheck"):
        packages.install(["shellcheck"])
    print(folder / "bin")


if __name__ == "__main__":
    run_main(main)
