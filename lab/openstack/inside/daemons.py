"""Runs one service: its API and its workers, in one process so that they need no message queue.

Imports sit inside the functions, since a process can hold only one service, and their order matters.
"""

import gc
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from wsgiref.types import WSGIApplication

from lab.openstack.catalog import DAEMONS, KEYSTONE, PLACEMENT


def _wait_for_placement() -> None:
    """A compute host reports its resources as it starts."""
    for daemon in (KEYSTONE, PLACEMENT):
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", daemon.port)) == 0:
                    break
            time.sleep(0.2)


def adapt_libraries() -> None:
    from lab.openstack.inside import bus, sqlite

    bus.wake_on_delivery()
    sqlite.queue_writers()
    sqlite.pool_connections()


def _use_threads() -> None:
    from oslo_service import backend

    backend.init_backend(backend.BackendType.THREADING)
    adapt_libraries()


def keep_keystone_tokens_apart() -> None:
    from keystone.server.flask.request_processing.middleware.auth_context import AuthContextMiddleware

    # It keeps the request's token on itself, so among threads one request could act with another's.
    request = threading.local()
    AuthContextMiddleware.token = property(
        lambda _: getattr(request, "token", None), lambda _, token: setattr(request, "token", token)
    )


def _keystone() -> WSGIApplication:
    _use_threads()
    keep_keystone_tokens_apart()
    from keystone.wsgi.api import application

    return application


def _placement() -> WSGIApplication:
    from lab.openstack.inside import sqlite

    sqlite.queue_writers()
    sqlite.pool_connections()
    from placement.wsgi.api import application

    return application


def _glance() -> WSGIApplication:
    _use_threads()
    from glance.wsgi.api import application

    return application


def _heat() -> WSGIApplication:
    _use_threads()
    from heat.db.api import context_manager

    # When two threads cache a resource's attributes, only a foreign key stops one deleting the row in use.
    context_manager.configure(sqlite_fk=True)
    from heat.rpc.api import ENGINE_TOPIC
    from heat.wsgi.api import application
    from oslo_config.cfg import CONF

    from heat.engine.service import EngineService  # isort: skip

    EngineService(CONF.host, ENGINE_TOPIC).start()
    return application


def _barbican() -> WSGIApplication:
    _use_threads()
    from paste.deploy import loadapp

    return loadapp(f"config:{sys.prefix}/etc/barbican/barbican-api-paste.ini")


def _neutron() -> WSGIApplication:
    _use_threads()
    from neutron.wsgi.api import application
    from sqlalchemy.orm import configure_mappers

    # Listing ports uses a relationship that exists only once this has happened, and may be the first query.
    configure_mappers()
    from neutron import policy

    # While the first request loads the rules, others that come in with it would be shown nothing.
    policy.init()
    return application


def _nova() -> WSGIApplication:
    from nova.wsgi.osapi_compute import application

    adapt_libraries()
    from nova import context, service
    from nova.compute.rpcapi import RPC_TOPIC_ALT
    from nova.objects.host_mapping import discover_hosts

    from lab.openstack.drivers import nova as driver

    # Nova looks for drivers only in its own package.
    sys.modules["nova.virt.lab"] = driver
    _wait_for_placement()
    service.Service.create(binary="nova-conductor").start()
    service.Service.create(binary="nova-scheduler").start()
    service.Service.create(binary="nova-compute", topic_alt=RPC_TOPIC_ALT).start()
    discover_hosts(context.get_admin_context(), by_service=True)
    return application


def _cinder() -> WSGIApplication:
    _use_threads()
    from cinder.wsgi.api import application

    from cinder.service import Service  # isort: skip

    Service.create(binary="cinder-scheduler").start()
    Service.create(binary="cinder-volume", host="lab@files", service_name="files").start()
    return application


def _zun() -> WSGIApplication:
    import eventlet

    eventlet.monkey_patch()
    adapt_libraries()
    from zun.wsgi.api import application

    from zun.common.rpc_service import CONF, Service  # isort: skip
    from zun.compute.manager import Manager  # isort: skip

    _wait_for_placement()
    Service.create(CONF.compute.topic, CONF.host, [Manager()], binary="zun-compute").start()
    return application


Loaders = dict[str, Callable[[], WSGIApplication]]

_LOADERS: Loaders = {
    "keystone": _keystone,
    "placement": _placement,
    "glance": _glance,
    "heat": _heat,
    "barbican": _barbican,
    "neutron": _neutron,
    "nova": _nova,
    "cinder": _cinder,
    "zun": _zun,
}


def _run(loaders: Loaders) -> None:
    name = sys.argv.pop()
    daemon = next(daemon for daemon in DAEMONS if daemon.name == name)
    os.chdir(Path.home())
    # Collecting while thousands of modules load only slows the start. `serve` turns it on again.
    gc.disable()
    application = loaders[daemon.service]()

    from lab.openstack.inside.web import serve

    serve(application, daemon.port)


def main(loaders: Loaders) -> None:
    try:
        _run(loaders)
    except BaseException:
        # Worker threads would keep a daemon alive that failed to start, and `up` would wait for it.
        sys.__excepthook__(*sys.exc_info())
        os._exit(1)


if __name__ == "__main__":
    main(_LOADERS)
