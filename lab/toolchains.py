"""Programs that come from conda-forge, or are built from their Go modules."""

import re
import shutil
import tempfile
from pathlib import Path

from lab.cache import Cached
from lab.commands import LabError, run


def conda() -> str | None:
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)


def from_conda_forge(package: str) -> Path:
    """Returns the folder that holds the package's programs."""

    def install(folder: Path) -> None:
        client = conda()
        if client is None:
            raise LabError(f"{package} comes from conda-forge. Put micromamba or conda on PATH.")
        channel = ["--override-channels", "--channel", "conda-forge"]
        run([client, "create", "--yes", "--quiet", "--prefix", folder / "env", *channel, package])

    cached = Cached(f"conda-{re.split('[=<>]', package)[0]}", [package])
    return cached.ensure(f"installing {package} from conda-forge", install) / "env" / "bin"


def build_go_program(package_at_version: str, program: Path) -> None:
    """Builds it as the tool of a new module, since `go install` refuses modules with `replace` lines."""
    go = shutil.which("go") or from_conda_forge("go") / "go"
    with tempfile.TemporaryDirectory() as module:
        for arguments in (
            ["mod", "init", "lab"],
            ["get", "-tool", package_at_version],
            ["build", "-trimpath", "-o", str(program), package_at_version.partition("@")[0]],
        ):
            run([go, *arguments], cwd=Path(module))
