"""Makes one service's fresh database."""

import runpy
import sys

import sqlalchemy


def _bootstrap_service_role() -> None:
    """Later releases make this role themselves."""
    from keystone.cmd.bootstrap import Bootstrapper

    bootstrap = Bootstrapper.bootstrap

    def bootstrap_with_role(bootstrapper: Bootstrapper) -> None:
        bootstrap(bootstrapper)
        bootstrapper._ensure_role_exists("service")

    Bootstrapper.bootstrap = bootstrap_with_role


if __name__ == "__main__":
    # SQLAlchemy 1.4 has this only in its `engine` module.
    sqlalchemy.Connection = sqlalchemy.engine.Connection
    if sys.argv[1] == "keystone":
        _bootstrap_service_role()
    runpy.run_module("lab.openstack.inside.databases", run_name="__main__")
