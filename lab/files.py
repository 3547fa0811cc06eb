"""A web server for one folder, from which Glance and the provider fetch images."""

import sys

from lab import namespace
from lab.paths import STATE

PACKAGES: list[str] = []
PORT = 8099
FOLDER = STATE / "files"


def install() -> None:
    """Python's own server is enough."""


def start() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    server = [sys.executable, "-m", "http.server", "--bind=127.0.0.1", f"--directory={FOLDER}", str(PORT)]
    namespace.start_daemon("files", server, ready=lambda: namespace.listens(PORT))


def environment() -> dict[str, str]:
    return {"LAB_FILES_DIR": str(FOLDER), "LAB_FILES_URL": f"http://127.0.0.1:{PORT}"}
