"""Makes one service's fresh database."""

import runpy

import sqlalchemy

if __name__ == "__main__":
    # SQLAlchemy 1.4 has this only in its `engine` module.
    sqlalchemy.Connection = sqlalchemy.engine.Connection
    runpy.run_module("lab.openstack.inside.databases", run_name="__main__")
