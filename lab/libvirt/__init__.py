"""Two private libvirt hosts with QEMU. See docs/lab-libvirt.md."""

from lab.libvirt import remote
from lab.libvirt.host import Host

# Not libvirt-daemon-system, which would enable services and a network on the machine itself.
PACKAGES = [
    "dnsmasq-base",
    "iptables",
    "libvirt-clients",
    "libvirt-daemon",
    "libvirt-daemon-driver-qemu",
    "libxml2-utils",
    "ovmf",
    "qemu-system-x86",
    "qemu-utils",
    "swtpm",
    "swtpm-tools",
    "virtinst",
    *remote.PACKAGES,
]

DEFAULT = Host("libvirt", uuid="6c61622d-0000-4000-8000-000000000001", bridge="labbr0", subnet="192.168.77")
OTHER = Host(
    "libvirt-other",
    uuid="6c61622d-0000-4000-8000-000000000002",
    bridge="labbr1",
    subnet="192.168.78",
    certificates=remote.CERTIFICATES,
)


def install() -> None:
    """Debian's packages are enough."""


def start() -> None:
    remote.make_certificates()
    # One after the other, since each would add libvirt's chains to the firewall that they share.
    DEFAULT.start()
    OTHER.start()
    remote.start_ssh(OTHER)


def environment() -> dict[str, str]:
    return {"LIBVIRT_DEFAULT_URI": DEFAULT.uri, "LAB_LIBVIRT_OTHER_URI": OTHER.uri, **remote.environment()}
