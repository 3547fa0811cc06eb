"""A `pulumi` that keeps its state in the lab and calls nothing outside."""

import os
import shutil
from pathlib import Path

from lab.cache import Cached
from lab.commands import LabError, run
from lab.paths import CHECKOUT, STATE
from lab.toolchains import conda, from_conda_forge

PACKAGES: list[str] = []

_HOME = STATE / "pulumi"
_LANGUAGE_HOST = Path(__file__).with_name("language-host.ts")
_LAUNCHER_VERSION = "3.265.0"

# A CLI with no plugins, to use in place of conda-forge's.
_BARE_CLI = os.environ.get("LAB_PULUMI_CLI", "")

_with_plugins = Cached("pulumi", [Path(__file__), _LANGUAGE_HOST, _BARE_CLI])
_from_npm = Cached("pulumi-npm", [_LAUNCHER_VERSION])


def _complete_pulumi_on_path() -> Path | None:
    found = shutil.which("pulumi")
    if found is None or _BARE_CLI:
        return None
    beside = Path(found).resolve().with_name("pulumi-language-nodejs")
    return Path(found).parent if beside.exists() or shutil.which(beside.name) else None


def _add_plugins(folder: Path) -> None:
    """The engine looks for its two Node plugins beside the CLI."""
    programs = folder / "bin"
    programs.mkdir()
    shutil.copy(_BARE_CLI or from_conda_forge("pulumi-core") / "pulumi", programs / "pulumi")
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
        run(
            [folder / "node_modules" / ".bin" / "pulumi", "version"],
            env={**os.environ, "PULUMI_HOME": str(home)},
        )
    except LabError as error:
        raise LabError(f"{error}\nInstall Pulumi or micromamba, put it on PATH, and try again.") from error
    host = next(folder.rglob("pulumi-language-nodejs"), None)
    if host is None:
        raise LabError("Pulumi's npm launcher left no language host. Install Pulumi or micromamba instead.")
    (folder / "bin").symlink_to(host.parent)


def _programs() -> Path:
    return _complete_pulumi_on_path() or (_with_plugins if _BARE_CLI or conda() else _from_npm).path / "bin"


def install() -> None:
    if _complete_pulumi_on_path():
        return
    if _BARE_CLI or conda():
        _with_plugins.ensure("setting up Pulumi with the lab's language host", _add_plugins)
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
