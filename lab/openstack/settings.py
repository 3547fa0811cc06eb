"""Each service's configuration file. What is not set here has the service's own default."""

import base64
from collections.abc import Callable
from configparser import RawConfigParser
from io import StringIO
from pathlib import Path

from lab import files
from lab.containers import docker, registries
from lab.openstack.catalog import HEAT_DOMAIN, KEYSTONE, REGION, SERVICE, Daemon

Sections = dict[str, dict[str, object]]

_RELEASE = "<release>"
_LOGIN: dict[str, object] = {"auth_type": "password", **SERVICE.auth, "region_name": REGION}
_FOLDERS = {"glance": ["staging", "tasks"], "nova": ["instances"], "cinder": ["volumes"]}

# With one host of each kind, a missed heartbeat on a busy machine must not take it out of service.
_HEARTBEAT: dict[str, object] = {"report_interval": 600, "service_down_time": 10**9}

# Checking its own replies costs a service time, and ends in no more than a line in its log.
_UNCHECKED_REPLIES: dict[str, object] = {"response_validation": "ignore"}


def database_url(name: str) -> str:
    """Relative, because Nova stores these in a database, which is copied from the cache to each lab."""
    return f"sqlite:///{name}.db?timeout=60"


def _database(name: str) -> dict[str, object]:
    return {"connection": database_url(name), "sqlite_synchronous": False}


def _shipped(name: str) -> str:
    """One of the service's own files. `write` says where its release is."""
    return f"{_RELEASE}/etc/{name}"


def _shared(daemon: Daemon, home: Path) -> Sections:
    return {
        "DEFAULT": {"transport_url": "fake://", "host": "lab", "my_ip": "127.0.0.1", "state_path": home},
        "database": _database(daemon.service),
        "oslo_concurrency": {"lock_path": home / "tmp"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "keystone_authtoken": {
            **_LOGIN,
            "www_authenticate_uri": KEYSTONE.url,
            "service_token_roles_required": True,
        },
    }


def _keystone(_daemon: Daemon, home: Path) -> Sections:
    keys: dict[str, object] = {"key_repository": home / "keys"}
    return {
        "api": _UNCHECKED_REPLIES,
        "auth": {"methods": "password,token,oauth1,application_credential,totp"},
        "fernet_tokens": keys,
        "fernet_receipts": keys,
        # Zed decrypts a credential in place, which spoils it in a cache that holds objects.
        "credential": {"key_repository": home / "credential-keys", "caching": False},
        "identity": {"password_hash_rounds": 4},
        "token": {"expiration": 4 * 3600},
        "cache": {"enabled": True, "backend": "oslo_cache.dict"},
    }


def _placement(_daemon: Daemon, _home: Path) -> Sections:
    return {"placement_database": _database("placement")}


def _glance(_daemon: Daemon, home: Path) -> Sections:
    return {
        "DEFAULT": {
            "enabled_backends": "first:file,second:file",
            "enabled_import_methods": "[glance-direct,web-download,copy-image]",
        },
        "glance_store": {"default_backend": "first"},
        "first": {"filesystem_store_datadir": home / "first"},
        "second": {"filesystem_store_datadir": home / "second"},
        "os_glance_staging_store": {"filesystem_store_datadir": home / "staging"},
        "os_glance_tasks_store": {"filesystem_store_datadir": home / "tasks"},
        "import_filtering_opts": {"allowed_hosts": "[127.0.0.1]", "allowed_ports": f"[{files.PORT}]"},
        "paste_deploy": {"flavor": "keystone", "config_file": _shipped("glance/glance-api-paste.ini")},
    }


def _heat(daemon: Daemon, home: Path) -> Sections:
    return {
        "DEFAULT": {
            "region_name_for_services": daemon.region,
            # OS::Nova::Server writes this into user data, and otherwise asks for a CloudFormation API.
            "heat_metadata_server_url": "http://127.0.0.1:8000",
            "auth_encryption_key": "the lab's key is not a secret...",
            "environment_dir": _shipped("heat/environment.d"),
            "template_dir": _shipped("heat/templates"),
            "plugin_dirs": home / "plugins",
            "stack_user_domain_name": HEAT_DOMAIN,
            "stack_domain_admin": SERVICE.name,
            "stack_domain_admin_password": SERVICE.password,
            "max_stacks_per_tenant": 10_000,
            # Each resource that waits holds a thread, and a benchmark has 200 wait together.
            "executor_thread_pool_size": 256,
            "enable_stack_abandon": daemon.region != REGION,
        },
        "paste_deploy": {"api_paste_config": _shipped("heat/api-paste.ini")},
        "clients_keystone": {"auth_uri": KEYSTONE.url},
        "trustee": {key: value for key, value in _LOGIN.items() if not key.startswith("project")},
    }


def _barbican(daemon: Daemon, _home: Path) -> Sections:
    return {
        "DEFAULT": {"host_href": daemon.url, "db_auto_create": False},
        "simple_crypto_plugin": {"kek": base64.b64encode(b"the lab's key is not a secret...").decode()},
    }


def _neutron(_daemon: Daemon, _home: Path) -> Sections:
    return {
        "DEFAULT": {
            "core_plugin": "ml2",
            "service_plugins": "router",
            "api_paste_config": _shipped("neutron/api-paste.ini"),
            "rpc_workers": 0,
            "dhcp_agent_notification": False,
            "router_auto_schedule": False,
            "network_auto_schedule": False,
            "notify_nova_on_port_status_changes": False,
            "send_events_interval": 1,
        },
        "ml2": {
            "type_drivers": "local",
            "project_network_types": "local",
            "mechanism_drivers": "lab",
            "extension_drivers": "port_security",
        },
        "quotas": {"quota_driver": "neutron.db.quota.driver_null.DbQuotaDriverNull"},
        "nova": _LOGIN,
        "placement": _LOGIN,
    }


def _nova(_daemon: Daemon, _home: Path) -> Sections:
    return {
        "DEFAULT": {
            **_HEARTBEAT,
            "compute_driver": "lab.Driver",
            "allow_resize_to_same_host": True,
            "block_device_allocate_retries_interval": 1,
            "vif_plugging_timeout": 0,
            "periodic_enable": False,
        },
        "api": _UNCHECKED_REPLIES,
        "api_database": _database("nova_api"),
        "vnc": {"enabled": False},
        "quota": {"instances": -1, "cores": -1, "ram": -1, "key_pairs": -1},
        "notifications": {"notification_format": "unversioned"},
        "neutron": _LOGIN,
        "placement": _LOGIN,
        "cinder": _LOGIN,
        "service_user": {**_LOGIN, "send_service_user_token": True},
    }


def _cinder(_daemon: Daemon, home: Path) -> Sections:
    return {
        "DEFAULT": {
            **_HEARTBEAT,
            "api_paste_config": _shipped("cinder/api-paste.ini"),
            "resource_query_filters_file": _shipped("cinder/resource_filters.json"),
            "enabled_backends": "files",
            "scheduler_driver_init_wait_time": 1,
            "periodic_interval": 600,
            "quota_volumes": -1,
            "quota_snapshots": -1,
            "quota_gigabytes": -1,
            "use_default_quota_class": False,
        },
        "files": {"volume_driver": "lab.openstack.drivers.cinder.Driver", "target_helper": "fake"},
        "coordination": {"backend_url": f"file://{home}/tmp"},
        "nova": _LOGIN,
        "service_user": {**_LOGIN, "send_service_user_token": True},
    }


def _zun(daemon: Daemon, home: Path) -> Sections:
    unlimited: dict[str, object] = {"containers": -1, "cpu": -1, "memory": -1, "disk": -1}
    return {
        "DEFAULT": {
            # Placement tells Zun's host from Nova's by name.
            "host": "lab-containers",
            "container_driver": "lab",
            "capsule_driver": "lab",
            # Docker refuses to raise a container's memory above this, which Zun sends along.
            "default_memory_swap": 1 << 40,
            "default_disk": 1,
            "service_down_time": _HEARTBEAT["service_down_time"],
        },
        "api": {
            "host_ip": "127.0.0.1",
            "port": daemon.port,
            "api_paste_config": _shipped("zun/api-paste.ini"),
        },
        "compute": {
            **{f"initial_{kind}_allocation_ratio": 256 for kind in ("cpu", "ram", "disk")},
            "resume_container_state": True,
        },
        "docker": {"api_url": f"unix://{docker.SOCKET}", "default_registry": registries.OPEN},
        "glance": {"images_directory": home / "images"},
        "network": {"driver": "lab", "driver_name": "bridge"},
        "quota": unlimited,
        "volume": {"volume_dir": home / "volumes"},
        "keystone_auth": _LOGIN,
        "placement_client": _LOGIN,
    }


_SERVICES: dict[str, Callable[[Daemon, Path], Sections]] = {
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


def write(daemon: Daemon, home: Path, release: Path) -> None:
    for folder in ["tmp", *_FOLDERS.get(daemon.service, [])]:
        (home / folder).mkdir(exist_ok=True)
    parser = RawConfigParser()
    for sections in (_shared(daemon, home), _SERVICES[daemon.service](daemon, home)):
        parser.read_dict(sections)
    name = "glance-api" if daemon.service == "glance" else daemon.service
    text = StringIO()
    parser.write(text)
    (home / f"{name}.conf").write_text(text.getvalue().replace(_RELEASE, str(release)))
