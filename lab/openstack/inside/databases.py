"""Makes one service's fresh database in the current folder, with the service's own migrations."""

import importlib
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from lab.openstack.catalog import (
    ADMIN,
    CLOUDS,
    DAEMONS,
    HEAT_DOMAIN,
    KEYSTONE,
    REGION,
    SECOND_REGION,
    SERVICE,
)
from lab.openstack.settings import database_url


def _manage(module: str, *arguments: str) -> None:
    sys.argv = [module, *arguments]
    try:
        status = importlib.import_module(module).main()
    except SystemExit as ended:
        status = ended.code
    if status:
        sys.exit(status)


def _never_reuse_ids() -> None:
    """SQLite gives a deleted row's id to the next row, as no database server does.

    Heat deletes a resource's cached attributes twice, and the second time would take that next row.
    """
    from sqlalchemy import Connection, Table, event

    @event.listens_for(Table, "before_create")
    def count_upwards(table: Table, connection: Connection, **_: object) -> None:
        if [column.type.compile(connection.dialect) for column in table.primary_key] == ["INTEGER"]:
            table.dialect_options["sqlite"]["autoincrement"] = True


def _keystone_keys() -> None:
    from cryptography.fernet import Fernet

    for folder in (Path("keys"), Path("credential-keys")):
        folder.mkdir(mode=0o700)
        for index in ("0", "1"):
            (folder / index).write_bytes(Fernet.generate_key())


def _keystone_accounts() -> None:
    from keystone.common.provider_api import ProviderAPIs as keystone

    for name in ("creator", "heat_stack_user"):
        role = {"id": uuid4().hex, "name": name}
        keystone.role_api.create_role(role["id"], role)
    roles = {role["name"]: role["id"] for role in keystone.role_api.list_roles()}

    for account in (SERVICE, *CLOUDS.values()):
        named = {"name": account.name, "domain_id": "default", "enabled": True}
        if account == ADMIN:
            project = keystone.resource_api.get_project_by_name(account.name, "default")
            user = keystone.identity_api.get_user_by_name(account.name, "default")
        else:
            project = {**named, "id": uuid4().hex, "parent_id": "default", "is_domain": False}
            keystone.resource_api.create_project(project["id"], project)
            user = keystone.identity_api.create_user({**named, "password": account.password})
        for name in account.roles:
            keystone.assignment_api.create_grant(roles[name], user["id"], project_id=project["id"])

    domain = {"id": uuid4().hex, "name": HEAT_DOMAIN, "enabled": True}
    keystone.resource_api.create_domain(domain["id"], domain)
    user = keystone.identity_api.create_user(
        {"name": SERVICE.name, "password": SERVICE.password, "domain_id": domain["id"], "enabled": True}
    )
    keystone.assignment_api.create_grant(roles["admin"], user["id"], domain_id=domain["id"])


def _keystone_catalog() -> None:
    from keystone.common.provider_api import ProviderAPIs as keystone

    for region in (REGION, SECOND_REGION):
        keystone.catalog_api.create_region({"id": region})
    services: dict[str, str] = {}
    endpoints = [(daemon, daemon.region) for daemon in DAEMONS] + [(KEYSTONE, SECOND_REGION)]
    for daemon, region in endpoints:
        for kind in daemon.types:
            if kind not in services:
                services[kind] = uuid4().hex
                service = {"id": services[kind], "type": kind, "name": daemon.service, "enabled": True}
                keystone.catalog_api.create_service(services[kind], service)
            for interface in ("public", "internal"):
                endpoint = {"id": uuid4().hex, "service_id": services[kind], "enabled": True}
                place = {"interface": interface, "region_id": region, "url": daemon.url}
                keystone.catalog_api.create_endpoint(endpoint["id"], {**endpoint, **place})


def _keystone() -> None:
    _keystone_keys()
    _manage("keystone.cmd.manage", "db_sync")

    from keystone.cmd.bootstrap import Bootstrapper

    bootstrapper = Bootstrapper()
    bootstrapper.admin_username = bootstrapper.project_name = ADMIN.name
    bootstrapper.admin_password = ADMIN.password
    bootstrapper.admin_role_name = "admin"
    bootstrapper.bootstrap()
    _keystone_accounts()
    _keystone_catalog()


def _create_tables(metadata: object, name: str) -> None:
    """For the services whose migrations do not run on SQLite."""
    import sqlalchemy

    assert isinstance(metadata, sqlalchemy.MetaData)
    engine = sqlalchemy.create_engine(database_url(name))
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA synchronous = OFF")
        metadata.create_all(connection)
    engine.dispose()


def _barbican() -> None:
    from barbican.model import models

    _create_tables(models.BASE.metadata, "barbican")


def _neutron() -> None:
    from neutron.db.migration.models import head

    _create_tables(head.get_metadata(), "neutron")


def _zun() -> None:
    from zun.db.sqlalchemy import models

    _create_tables(models.Base.metadata, "zun")


def _nova() -> None:
    os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
    _manage("nova.cmd.manage", "api_db", "sync")

    from nova.cmd.manage import CellV2Commands, DbCommands

    CellV2Commands().map_cell0(database_url("nova_cell0"))
    if CellV2Commands().create_cell(name="cell1") or DbCommands().sync():
        sys.exit("Nova's cell could not be made.")


_MAKERS: dict[str, Callable[[], None]] = {
    "keystone": _keystone,
    "placement": lambda: _manage("placement.cmd.manage", "db", "sync"),
    "glance": lambda: _manage("glance.cmd.manage", "db", "sync"),
    "heat": lambda: _manage("heat.cmd.manage", "db_sync"),
    "barbican": _barbican,
    "neutron": _neutron,
    "nova": _nova,
    "cinder": lambda: _manage("cinder.cmd.manage", "db", "sync"),
    "zun": _zun,
}

if __name__ == "__main__":
    _never_reuse_ids()
    _MAKERS[sys.argv[1]]()
    for path in Path().glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode = WAL")
