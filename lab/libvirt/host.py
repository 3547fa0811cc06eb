"""One libvirt host: its daemons, its files, and its default pool and network."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import namespace, processes
from lab.commands import Command, LabError, run
from lab.paths import STATE

# The account and the id that Debian's libvirt runs QEMU as.
_QEMU_USER = "libvirt-qemu"
_QEMU_ID = 64055

# An account with no privileges, for session daemons. It exists only inside a host.
TENANT = "tenant"
TENANT_ID = 64100

# QEMU is unprivileged and libvirt hands it each disk, as on a real host, so wrong permissions show.
_QEMU_CONF = """\
security_driver = "none"
cgroup_controllers = [ ]
namespaces = [ ]
"""


def _with_accounts(database: Path, *entries: str) -> str:
    names = {entry.partition(":")[0] for entry in entries}
    others = [line for line in database.read_text().splitlines() if line.partition(":")[0] not in names]
    return "\n".join([*entries, *others, ""])


@dataclass(frozen=True)
class Host:
    """Hosts share the lab's network, so each needs its own bridge and subnet (three octets of a /24)."""

    name: str
    uuid: str
    bridge: str
    subnet: str
    # With certificates, the host also listens on the lab's loopback for TCP and TLS.
    certificates: Path | None = None

    @property
    def folder(self) -> Path:
        return STATE / self.name

    @property
    def socket(self) -> Path:
        return self.folder / "run" / "libvirt" / "libvirt-sock"

    @property
    def uri(self) -> str:
        return f"qemu+unix:///system?socket={self.socket}"

    def home(self, account: str) -> Path:
        return self.folder / "lib" / "homes" / account

    def inside(self, command: Command) -> Command:
        """The same command, seeing this host's files at libvirt's usual paths."""
        return ["unshare", "--mount", "sh", Path(__file__).with_name("enter.sh"), self.folder, *command]

    def virsh(self, *words: str, stdin: str = "") -> str:
        command = namespace.inside(["virsh", "--quiet", f"--connect={self.uri}", *words])
        return run(command, env=namespace.DAEMON_ENV, stdin=stdin)

    def start(self) -> None:
        logger = f"{self.name}-log"
        if processes.pid_of(self.name) is None and processes.pid_of(logger) is None:
            # As after a reboot. libvirt would take the ids in old pid files for its own processes.
            shutil.rmtree(self.folder / "run", ignore_errors=True)
            self._write_settings()
        namespace.start_daemon(
            logger, self.inside(["virtlogd"]), ready=self.socket.with_name("virtlogd-sock").exists
        )
        daemon = ["libvirtd", "--listen"] if self.certificates else ["libvirtd"]
        namespace.start_daemon(self.name, self.inside(daemon), ready=self._answers)
        self._provide("pool", self._pool_xml())
        self._provide("net", self._network_xml())

    def _answers(self) -> bool:
        try:
            self.virsh("uri")
        except LabError:
            return False
        return True

    def _write_settings(self) -> None:
        qemu, tenant = f"{_QEMU_USER}:x:{_QEMU_ID}:", f"{TENANT}:x:{TENANT_ID}:"
        files = {
            "etc/libvirtd.conf": self._libvirtd_conf() + self._listeners_conf(),
            "etc/qemu.conf": _QEMU_CONF,
            "passwd": _with_accounts(
                Path("/etc/passwd"),
                "root:x:0:0::/var/lib/libvirt/homes/root:/bin/sh",
                f"{qemu}{_QEMU_ID}::/var/lib/libvirt:/bin/false",
                f"{tenant}{TENANT_ID}::/var/lib/libvirt/homes/{TENANT}:/bin/sh",
            ),
            "group": _with_accounts(Path("/etc/group"), qemu, tenant),
        }
        # virt-install puts its seed in "boot", which Debian's package makes on a real host.
        for folder in ("etc", "images", "lib/boot"):
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def _libvirtd_conf(self) -> str:
        return f"""\
host_uuid = "{self.uuid}"
auth_unix_ro = "none"
auth_unix_rw = "none"
unix_sock_ro_perms = "0700"
unix_sock_rw_perms = "0700"
log_outputs = "3:stderr"
"""

    def _listeners_conf(self) -> str:
        if self.certificates is None:
            return ""
        return f"""\
listen_addr = "127.0.0.1"
listen_tcp = 1
listen_tls = 1
auth_tcp = "none"
ca_file = "{self.certificates / "cacert.pem"}"
cert_file = "{self.certificates / "servercert.pem"}"
key_file = "{self.certificates / "serverkey.pem"}"
"""

    def _pool_xml(self) -> str:
        # The path is the same inside and outside the daemon's namespace, so tests can open volumes.
        return f"""
            <pool type="dir">
              <name>default</name>
              <target><path>{self.folder / "images"}</path></target>
            </pool>"""

    def _network_xml(self) -> str:
        return f"""
            <network>
              <name>default</name>
              <bridge name="{self.bridge}" stp="off" delay="0"/>
              <dns enable="no"/>
              <ip address="{self.subnet}.1" prefix="24">
                <dhcp><range start="{self.subnet}.100" end="{self.subnet}.254"/></dhcp>
              </ip>
            </network>"""

    def _provide(self, kind: str, xml: str) -> None:
        if "default" not in self.virsh(f"{kind}-list", "--all", "--name").split():
            self.virsh(f"{kind}-define", "/dev/stdin", stdin=xml)
            self.virsh(f"{kind}-autostart", "default")
        if "default" not in self.virsh(f"{kind}-list", "--name").split():
            self.virsh(f"{kind}-start", "default")
