"""Zun's own Docker driver, with Linux bridges in place of Kuryr and files in place of iSCSI."""

import os
from typing import Any

from neutronclient.common.exceptions import NotFound
from zun import objects
from zun.common import context as contexts
from zun.common import exception, mount, privileged, utils
from zun.container.docker.driver import CONF, DockerDriver
from zun.container.docker.utils import docker_client
from zun.network.kuryr_network import KuryrNetwork
from zun.network.neutron import NeutronAPI
from zun.volume import cinder_workflow

# The daemon is root already.
privileged.default.set_client_mode(False)

# os-brick would ask the machine for its iSCSI, NVMe and Fibre Channel names.
cinder_workflow.get_volume_connector_properties = lambda: {"host": CONF.host}


class Driver(DockerDriver):
    def get_available_nodes(self) -> list[str]:
        return [CONF.host]

    def get_pci_resources(self) -> str:
        return "[]"

    def get_host_numa_topology(self) -> Any:
        """One node, without numactl."""
        mebibytes = self.get_host_mem()[0] // 1024
        memory = {"mem_total": mebibytes, "mem_available": mebibytes}
        node = objects.NUMANode(id=0, cpuset=os.sched_getaffinity(0), pinned_cpus=set(), **memory)
        return objects.NUMATopology(nodes=[node])

    def search_image(self, context: Any, repo: str, tag: str, driver_name: str | None, exact: bool) -> Any:
        if driver_name != "glance":
            raise exception.OperationNotSupported(
                "Docker searches only Docker Hub, which the lab cannot reach."
            )
        return super().search_image(context, repo, tag, driver_name, exact)

    def attach_volume(self, context: Any, volmap: Any) -> None:
        """After `down` and `up`, Docker applies restart policies before Zun has mounted the volumes again."""
        was_mounted = mount.check_already_mounted(mount.get_mountpoint(volmap.volume.uuid))
        super().attach_volume(context, volmap)
        if volmap.cinder_volume_id and not was_mounted:
            with docker_client() as docker:
                for running in docker.containers(filters={"name": volmap.container_uuid}):
                    docker.restart(running["Id"])

    def show_logs(self, *arguments: Any, **options: Any) -> str:
        """The bus carries no bytes."""
        return super().show_logs(*arguments, **options).decode(errors="replace")


class Network(KuryrNetwork):
    """Each Neutron network that a container joins becomes a bridge, on which it has its port's addresses."""

    def get_or_create_network(self, context: Any, neutron_net_id: str) -> None:
        @utils.synchronized("bridges")
        def one_at_a_time() -> None:
            KuryrNetwork.get_or_create_network(self, context, neutron_net_id)

        one_at_a_time()

    def _remove_bridges_of_deleted_networks(self) -> None:
        """Zun never does, and their subnets could not be used again."""
        neutron = NeutronAPI(contexts.get_admin_context())
        for bridge in self.docker.networks(filters={"driver": "bridge"}):
            try:
                neutron.show_network(bridge["Name"])
            except NotFound:
                self.docker.remove_network(bridge["Id"])

    def _create_network_attempt(self, network: Any, options: Any, ipam_options: Any) -> Any:
        self._remove_bridges_of_deleted_networks()
        # Neutron's default IPv6 gateway is the subnet's own address, which Docker refuses.
        subnets = [
            {"Subnet": subnet["Subnet"]} if ":" in subnet["Subnet"] else subnet
            for subnet in ipam_options["Config"]
        ]
        return super()._create_network_attempt(network, options, {"Driver": "default", "Config": subnets})
