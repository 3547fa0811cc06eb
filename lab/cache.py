"""Things that are built once for a given recipe, and shared by every lab on the machine."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.commands import step
from lab.paths import CACHE


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Cached:
    """A folder in the cache, named after its recipe: the content of each path, and each string."""

    name: str
    recipe: Sequence[Path | str]

    @property
    def path(self) -> Path:
        digest = hashlib.sha256()
        for part in self.recipe:
            digest.update(part.read_bytes() if isinstance(part, Path) else part.encode())
        return CACHE / f"{self.name}-{digest.hexdigest()[:12]}"

    def ensure(self, what: str, build: Callable[[Path], object]) -> Path:
        """Builds in place, since Python environments cannot be moved. Half-built folders are redone."""
        path = self.path
        complete = path / ".complete"
        with locked(CACHE / "lock" / path.name):
            if not complete.exists():
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir(parents=True)
                with step(what):
                    build(path)
                complete.touch()
        return path
