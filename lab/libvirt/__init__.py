"""A private libvirtd with QEMU. See docs/lab-libvirt.md."""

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
]

DEFAULT = Host("libvirt", uuid="6c61622d-0000-4000-8000-000000000001", bridge="labbr0", subnet="192.168.77")


def install() -> None:
    """Debian's packages are enough."""


def start() -> None:
    DEFAULT.start()


def environment() -> dict[str, str]:
    return {"LIBVIRT_DEFAULT_URI": DEFAULT.uri}
