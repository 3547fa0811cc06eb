"""Two registries with one image each. One is open to all, and the other needs a login."""

import json

from lab import namespace
from lab.containers import docker, programs

_OPEN_PORT = 5100
_PRIVATE_PORT = 5101
OPEN = f"127.0.0.1:{_OPEN_PORT}"
_PRIVATE = f"127.0.0.1:{_PRIVATE_PORT}"

_IMAGE = f"{OPEN}/busybox:1"
# Zun pulls the tag `latest` for every container, so no earlier pull can stand in for the login.
_PRIVATE_IMAGE = f"{_PRIVATE}/private/busybox:latest"

_USERNAME = "lab"
_PASSWORD = "registry-password-v5Hq8tKd"
# The registry reads only bcrypt, which Python's library lacks. `htpasswd -nbB -C 4` makes another.
_PASSWORD_HASH = "$2b$04$bwZQ54EdAgb2XPTVGVXF5uk19kgckC7p/CMAABwCopFMo2/UkCuwa"


def _start(name: str, port: int, settings: dict[str, object]) -> None:
    common = {
        "version": "0.1",
        "log": {"level": "warn"},
        "storage": {"filesystem": {"rootdirectory": str(docker.FOLDER / name)}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    file = docker.FOLDER / f"{name}.json"
    file.write_text(json.dumps({**common, **settings}, indent=2))
    command = ["docker-registry", "serve", str(file)]
    namespace.start_daemon(name, command, ready=lambda: namespace.listens(port), env=docker.DAEMON_ENV)


def _push_images() -> None:
    changes = ["--change=ENV PATH=/bin", '--change=CMD ["serve"]']
    docker.client("import", *changes, programs.ROOT_FILESYSTEM, _IMAGE)
    docker.client("tag", _IMAGE, _PRIVATE_IMAGE)
    docker.client("login", f"--username={_USERNAME}", "--password-stdin", _PRIVATE, stdin=_PASSWORD)
    for image in (_IMAGE, _PRIVATE_IMAGE):
        docker.client("push", image)
    docker.client("logout", _PRIVATE)
    docker.client("image", "rm", _IMAGE, _PRIVATE_IMAGE)


def start() -> None:
    passwords = docker.FOLDER / "htpasswd"
    passwords.write_text(f"{_USERNAME}:{_PASSWORD_HASH}\n")
    _start("registry", _OPEN_PORT, {})
    _start(
        "registry-private", _PRIVATE_PORT, {"auth": {"htpasswd": {"realm": "lab", "path": str(passwords)}}}
    )
    pushed = docker.FOLDER / "pushed"
    if not pushed.exists():
        _push_images()
        pushed.touch()


def environment() -> dict[str, str]:
    return {
        "LAB_CONTAINER_IMAGE": _IMAGE,
        "LAB_PRIVATE_IMAGE": _PRIVATE_IMAGE,
        "LAB_REGISTRY_USERNAME": _USERNAME,
        "LAB_REGISTRY_PASSWORD": _PASSWORD,
    }
