"""Where the programs of an OpenStack release are, so that some services can run an older one."""

from dataclasses import dataclass
from pathlib import Path

from lab.cache import Cached
from lab.openstack import python
from lab.openstack.catalog import DAEMONS


@dataclass(frozen=True)
class Release:
    # It has bin/python, and the services' own files under etc/.
    environment: Cached
    services: tuple[str, ...]
    # The package whose `databases` and `daemons` run in that Python.
    modules: str

    def command(self, module: str, *arguments: str) -> list[str | Path]:
        return [self.environment.path / "bin" / "python", "-P", "-m", f"{self.modules}.{module}", *arguments]


CURRENT = Release(python.ENVIRONMENT, tuple(daemon.service for daemon in DAEMONS), "lab.openstack.inside")
