"""Salt from PyPI: a master that runs in the lab, and the libraries of the stock host's minion."""

import json
import sys
from pathlib import Path

from lab import namespace
from lab.cache import Cached
from lab.commands import run
from lab.paths import STATE
from lab.seeding import SALT_LIBRARIES

# With what the daemons need besides.
LIBRARIES = [
    *SALT_LIBRARIES,
    "certifi==2026.10.19.post1",
    "charset-normalizer==3.5.3",
    "idna==3.22",
    "psutil==7.2.2",
    "pyzmq==27.3.0",
    "requests==2.34.2",
    "urllib3==2.8.1",
    "xxhash==4.1.0",
]

_MINION_PYTHON = "3.13"
_ENVIRONMENT = Cached("salt-daemons", [*LIBRARIES, _MINION_PYTHON])
_MASTER = STATE / "salt-master"
_RETURN_PORT = 4506


def _build(folder: Path) -> None:
    run([sys.executable, "-m", "venv", folder])
    pip = folder / "bin" / "pip"
    # PyPI has only Salt's source, and pip installs for another Python only from wheels.
    run([pip, "wheel", "--no-deps", f"--wheel-dir={folder / 'wheels'}", *LIBRARIES])
    common = ["--no-deps", "--no-compile", "--only-binary=:all:", f"--find-links={folder / 'wheels'}"]
    run([pip, "install", *common, *LIBRARIES])
    for_minion = [f"--python-version={_MINION_PYTHON}", f"--target={folder / 'minion'}"]
    run([pip, "install", *common, *for_minion, *LIBRARIES])


def install() -> Path:
    """Returns the folder of the minion's libraries."""
    return _ENVIRONMENT.ensure("installing Salt's master and minion", _build) / "minion"


def start_master() -> None:
    settings = {
        "root_dir": str(_MASTER),
        "pki_dir": "/pki",
        "worker_threads": 3,
        "enable_fqdns_grains": False,
    }
    _MASTER.mkdir(parents=True, exist_ok=True)
    (_MASTER / "master").write_text(json.dumps(settings))
    namespace.start_daemon(
        "salt-master",
        [_ENVIRONMENT.path / "bin" / "salt-master", f"--config-dir={_MASTER}"],
        ready=lambda: namespace.listens(_RETURN_PORT),
    )


def environment() -> dict[str, str]:
    return {"LAB_SALT": str(_ENVIRONMENT.path / "bin" / "salt"), "LAB_SALT_MASTER_DIR": str(_MASTER)}
