"""The ways to a host from afar: SSH, TCP and TLS, on the lab's loopback and with keys of the lab's own."""

import shlex
import shutil
from functools import partial
from pathlib import Path

from lab import namespace
from lab.commands import run
from lab.libvirt.host import TENANT, TENANT_ID, Host
from lab.paths import STATE

# Dropbear's package is a server with no service, where OpenSSH's would enable one on the machine itself.
PACKAGES = ["dropbear-bin", "netcat-openbsd", "openssh-client", "openssl"]

CERTIFICATES = STATE / "libvirt-pki"
_SSH = STATE / "libvirt-ssh"
_SSH_PORT = 16522
_SSH_ALIAS = "lab-kvm"


def _certify(name: str, subject: str, *extensions: str) -> None:
    signer = [] if name == "ca" else ["-CA", "cacert.pem", "-CAkey", "cakey.pem"]
    run(
        [
            *["openssl", "req", "-config", "/dev/null", "-x509", "-noenc", "-days", "3650", *signer],
            *["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={subject}"],
            *["-keyout", f"{name}key.pem", "-out", f"{name}cert.pem"],
            *[word for extension in extensions for word in ("-addext", extension)],
        ],
        cwd=CERTIFICATES,
    )


def make_certificates() -> None:
    if (CERTIFICATES / "clientcert.pem").exists():
        return
    CERTIFICATES.mkdir(mode=0o700, parents=True, exist_ok=True)
    leaf = "basicConstraints=critical,CA:FALSE"
    _certify("ca", "lab", "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
    _certify("server", "lab-host", leaf, "extendedKeyUsage=serverAuth", "subjectAltName=IP:127.0.0.1")
    _certify("client", "lab-client", leaf, "extendedKeyUsage=clientAuth")


def _authorize(home: Path, account_id: int) -> None:
    keys = home / ".ssh" / "authorized_keys"
    keys.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(_SSH / "key.pub", keys)
    for path in (home, keys.parent, keys):
        shutil.chown(path, account_id, account_id)
        path.chmod(0o700)


def _write_ssh_files() -> None:
    shutil.rmtree(_SSH, ignore_errors=True)
    _SSH.mkdir(mode=0o700)
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", _SSH / "key"])
    printed = run(["dropbearkey", "-t", "ed25519", "-f", _SSH / "host-key"])
    public = next(line for line in printed.splitlines() if line.startswith("ssh-ed25519 "))
    (_SSH / "known_hosts").write_text(f"[127.0.0.1]:{_SSH_PORT} {public}\n")
    (_SSH / "config").write_text(f"""\
Host {_SSH_ALIAS}
  HostName 127.0.0.1
  Port {_SSH_PORT}
Host *
  User root
  IdentityFile "{_SSH / "key"}"
  IdentityAgent none
  UserKnownHostsFile "{_SSH / "known_hosts"}"
  GlobalKnownHostsFile /dev/null
""")
    # ssh would otherwise read the configuration and the keys of whoever runs the lab.
    (_SSH / "ssh").write_text(f'#!/bin/sh\nexec ssh -F {shlex.quote(str(_SSH / "config"))} "$@"\n')
    (_SSH / "ssh").chmod(0o755)


def start_ssh(host: Host) -> None:
    if not (_SSH / "ssh").exists():
        _write_ssh_files()
    _authorize(host.home("root"), 0)
    _authorize(host.home(TENANT), TENANT_ID)
    server = ["dropbear", "-F", "-E", "-s", "-W", "1048576", "-p", f"127.0.0.1:{_SSH_PORT}"]
    namespace.start_daemon(
        f"{host.name}-ssh",
        host.inside([*server, "-r", str(_SSH / "host-key")]),
        ready=partial(namespace.listens, _SSH_PORT),
    )


def environment() -> dict[str, str]:
    return {
        "LAB_LIBVIRT_SSH_URI": f"qemu+ssh://{_SSH_ALIAS}/system?command={_SSH / 'ssh'}",
        "LAB_LIBVIRT_TCP_URI": "qemu+tcp://127.0.0.1/system",
        "LAB_LIBVIRT_TLS_URI": f"qemu+tls://127.0.0.1/system?pkipath={CERTIFICATES}",
    }
