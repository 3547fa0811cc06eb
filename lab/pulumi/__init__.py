"""A `pulumi` that keeps its state in the lab and calls nothing outside."""

import os
import shutil
from pathlib import Path

from lab.cache import Cached
from lab.commands import LabError, run
from lab.paths import CHECKOUT, STATE

PACKAGES: list[str] = []

_HOME = STATE / "pulumi"
_LANGUAGE_HOST = Path(__file__).with_name("language-host.ts")
_LAUNCHER_VERSION = "3.265.0"

_from_conda = Cached("pulumi-core", [Path(__file__), _LANGUAGE_HOST])
_from_npm = Cached("pulumi-npm", [_LAUNCHER_VERSION])


def _complete_pulumi_on_path() -> Path | None:
    found = shutil.which("pulumi")
    if found is None:
        return None
    beside = Path(found).resolve().with_name("pulumi-language-nodejs")
    return Path(found).parent if beside.exists() or shutil.which(beside.name) else None


def _conda() -> str | None:
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)


def _build_from_conda(folder: Path) -> None:
    """conda-forge has the CLI alone. The engine looks for its two Node plugins beside it."""
    prefix = folder / "env"
    channel = ["--override-channels", "--channel", "conda-forge"]
    run([str(_conda()), "create", "--yes", "--quiet", "--prefix", prefix, *channel, "pulumi-core"])
    programs = folder / "bin"
    programs.mkdir()
    shutil.move(prefix / "bin" / "pulumi", programs)
    shutil.rmtree(prefix)
    modules = CHECKOUT / "node_modules"
    shutil.copy(modules / "@pulumi" / "pulumi" / "pulumi-resource-pulumi-nodejs", programs)
    esbuild: list[str | Path] = [modules / ".bin" / "esbuild", _LANGUAGE_HOST, "--format=cjs"]
    (programs / "pulumi-language-nodejs").write_text("#!/usr/bin/env node\n" + run(esbuild))
    for program in programs.iterdir():
        program.chmod(0o755)


def _build_from_npm(folder: Path) -> None:
    """The launcher downloads the official distribution, which has to happen here, outside the lab."""
    run(["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", f"pulumi@{_LAUNCHER_VERSION}"])
    home = folder / "home"
    try:
        run([folder / "node_modules" / ".bin" / "pulumi", "version"], env={**os.environ, "PULUMI_HOME": str(home)})
    except LabError as error:
        raise LabError(f"{error}\nInstall Pulumi or micromamba, put it on PATH, and try again.") from error
    host = next(folder.rglob("pulumi-language-nodejs"), None)
    if host is None:
        raise LabError("Pulumi's npm launcher left no language host. Install Pulumi or micromamba instead.")
    (folder / "bin").symlink_to(host.parent)


def _programs() -> Path:
    return _complete_pulumi_on_path() or (_from_conda if _conda() else _from_npm).path / "bin"


def install() -> None:
    if _complete_pulumi_on_path():
        return
    if _conda():
        _from_conda.ensure("installing Pulumi from conda-forge", _build_from_conda)
    else:
        _from_npm.ensure("installing Pulumi through its npm launcher", _build_from_npm)


def start() -> None:
    (_HOME / "backend").mkdir(parents=True, exist_ok=True)


def environment() -> dict[str, str]:
    return {
        "PATH": str(_programs()),
        "PULUMI_HOME": str(_HOME),
        "PULUMI_BACKEND_URL": f"file://{_HOME / 'backend'}",
        "PULUMI_CONFIG_PASSPHRASE": "lab",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_PRIVATE_CLOUD_JOURNAL_DIR": str(_HOME / "journal"),
        "PULUMI_PRIVATE_CLOUD_CACHE_DIR": str(_HOME / "images"),
    }
