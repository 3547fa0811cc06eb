"""A Ceph cluster of one monitor and one OSD that keeps its data in memory. See docs/lab-libvirt.md."""

import shutil
import uuid

from lab import namespace, processes
from lab.commands import run
from lab.paths import STATE

# The last two let libvirt and QEMU speak RBD. A libvirtd finds its drivers only when it starts.
PACKAGES = ["ceph-common", "ceph-mon", "ceph-osd", "libvirt-daemon-driver-storage-rbd", "qemu-block-extra"]

MONITOR_PORT = 6789
FOLDER = STATE / "ceph"
_CONF = FOLDER / "ceph.conf"
_KEYRING = FOLDER / "keyring"

_SETTINGS = f"""\
[global]
fsid = 6c61622d-0000-4000-8000-0000000000ce
mon_host = [v2:127.0.0.1:3300,v1:127.0.0.1:{MONITOR_PORT}]
public_addr = 127.0.0.1
cluster_addr = 127.0.0.1
keyring = {_KEYRING}
run_dir = {FOLDER}
crash_dir = {FOLDER}
log_to_file = false
mon_cluster_log_to_file = false
mon_data = {FOLDER / "mon"}
mon_data_avail_crit = 0
osd_data = {FOLDER / "osd"}
osd_objectstore = memstore
memstore_device_bytes = {2**30}
osd_pool_default_size = 1
osd_pool_default_pg_num = 1
osd_pool_default_pgp_num = 1
osd_crush_chooseleaf_type = 0
osd_class_update_on_start = false
"""


def _ceph(program: str, *words: str) -> str:
    return run(namespace.inside([program, f"--conf={_CONF}", *words]), env=namespace.DAEMON_ENV)


def _add_key(name: str, *capabilities: str) -> None:
    caps = [word for pair in capabilities for word in ("--cap", *pair.split(" ", 1))]
    _ceph("ceph-authtool", str(_KEYRING), "--gen-key", f"--name={name}", *caps)


def _start_daemon(kind: str, name: str, port: int) -> None:
    command = [f"ceph-{kind}", f"--conf={_CONF}", f"--id={name}", "-d"]
    namespace.start_daemon(f"ceph-{kind}", command, ready=lambda: namespace.listens(port))


def install() -> None:
    """Debian's packages are enough."""


def start() -> None:
    if processes.pid_of("ceph-mon") and processes.pid_of("ceph-osd"):
        return
    # The OSD's data went with its process, so the cluster starts afresh.
    processes.stop("ceph-mon")
    processes.stop("ceph-osd")
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "osd").mkdir(parents=True)
    _CONF.write_text(_SETTINGS)
    _KEYRING.touch(0o600)
    _add_key("mon.", "mon allow *")
    _add_key("client.admin", "mon allow *", "osd allow *")
    _add_key("osd.0", "mon allow profile osd", "osd allow *")
    _ceph("ceph-mon", "--id=lab", "--mkfs")
    _start_daemon("mon", "lab", MONITOR_PORT)

    osd = str(uuid.uuid4())
    _ceph("ceph", "osd", "create", osd)
    _ceph("ceph-osd", "--id=0", "--mkfs", f"--osd-uuid={osd}")
    _start_daemon("osd", "0", 6800)


def environment() -> dict[str, str]:
    return {"CEPH_CONF": str(_CONF), "LAB_CEPH_MONITOR": f"127.0.0.1:{MONITOR_PORT}"}
