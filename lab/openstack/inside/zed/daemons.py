"""Runs one service. Zed has no WSGI modules, and its Heat needs eventlet."""

from wsgiref.types import WSGIApplication

from lab.openstack.inside.daemons import adapt_libraries, keep_keystone_tokens_apart, main


def _keystone() -> WSGIApplication:
    adapt_libraries()
    keep_keystone_tokens_apart()
    from keystone.server.wsgi import initialize_public_application

    return initialize_public_application()


def _glance() -> WSGIApplication:
    adapt_libraries()
    from glance.common import wsgi_app

    # It would also insist on a paste file in the same folder.
    wsgi_app._get_config_files = lambda: ["glance-api.conf"]
    return wsgi_app.init_app()


def _heat() -> WSGIApplication:
    import eventlet

    eventlet.monkey_patch()
    adapt_libraries()
    from heat.db.sqlalchemy.api import db_context

    # See the same line for the current release.
    db_context.configure(sqlite_fk=True)
    from heat.httpd.heat_api import init_application
    from heat.rpc.api import ENGINE_TOPIC
    from oslo_config.cfg import CONF

    application = init_application()
    from heat.engine.service import EngineService

    EngineService(CONF.host, ENGINE_TOPIC).start()
    return application


if __name__ == "__main__":
    main({"keystone": _keystone, "glance": _glance, "heat": _heat})
