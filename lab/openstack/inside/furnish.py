"""Gives a new cloud its flavors, image and networks. A run that was cut short can be repeated."""

from ipaddress import ip_network
from typing import Any

import openstack

from lab.commands import in_parallel

_FLAVORS = {"tiny": {"vcpus": 1, "ram": 512, "disk": 1}, "small": {"vcpus": 2, "ram": 1024, "disk": 2}}


def _flavors(admin: Any) -> None:
    existing = {flavor.name for flavor in admin.compute.flavors()}
    for name in _FLAVORS.keys() - existing:
        admin.compute.create_flavor(name=name, **_FLAVORS[name])


def _image(admin: Any) -> None:
    image = admin.image.find_image("base") or admin.image.create_image(
        "base", disk_format="raw", container_format="bare", visibility="public"
    )
    if image.status == "queued":
        image.data = bytes(1 << 20)
        openstack.exceptions.raise_from_response(image.upload(admin.image))


def _network(
    admin: Any, name: str, cidrs: list[str], project_id: str, **options: bool
) -> tuple[Any, list[Any]]:
    neutron = admin.network
    network = neutron.find_network(name) or neutron.create_network(
        name=name, project_id=project_id, **options
    )
    subnets = []
    for cidr in cidrs:
        version = 6 if ":" in cidr else 4
        subnet = {"name": f"{name}-v{version}", "cidr": cidr, "ip_version": version, "project_id": project_id}
        # The lab's bridge for the network takes this address.
        subnet["gateway_ip"] = str(ip_network(cidr)[1])
        subnets.append(
            neutron.find_subnet(subnet["name"]) or neutron.create_subnet(network_id=network.id, **subnet)
        )
    return network, subnets


def _networks(admin: Any) -> None:
    neutron = admin.network
    project = admin.identity.find_project("lab").id
    public, _ = _network(
        admin, "public", ["203.0.113.0/24"], admin.current_project_id, is_router_external=True
    )
    _, subnets = _network(admin, "private", ["10.10.0.0/16", "fd00:10::/64"], project, is_shared=True)
    _network(admin, "isolated", ["10.20.0.0/16"], project, is_shared=True)
    router = neutron.find_router("router") or neutron.create_router(
        name="router", project_id=project, external_gateway_info={"network_id": public.id}
    )
    routed = {ip["subnet_id"] for port in neutron.ports(device_id=router.id) for ip in port.fixed_ips}
    for subnet in subnets:
        if subnet.id not in routed:
            neutron.add_interface_to_router(router, subnet=subnet.id)


if __name__ == "__main__":
    cloud = openstack.connect("lab-admin")
    cloud.authorize()
    in_parallel([lambda: _flavors(cloud), lambda: _image(cloud), lambda: _networks(cloud)])
