"""A container runtime that runs nothing, but makes real Neutron ports and Cinder attachments.

The last part of an image's name decides what its container does:

    missing      no search finds the image, and the pull fails
    unpullable   the pull fails, and the container ends in Error
    job          it finishes at once, and is Stopped
    failing-job  the same, with exit status 3
    flapping     it is Restarting
    crash        it ends in Error, with lines in its log
"""

from typing import Any
from uuid import uuid4

from zun import objects
from zun.common import consts, exception, utils
from zun.container import driver
from zun.network.neutron import NeutronAPI
from zun.volume import driver as volumes
from zun.volume.cinder_api import CinderAPI

_CPUS = 64
_MEMORY_MIB = 64 * 1024
_STARTED = {"job": consts.STOPPED, "failing-job": consts.STOPPED, "flapping": consts.RESTARTING}


def _behaviour(image: str) -> str:
    return image.rpartition("/")[2].partition(":")[0]


def _become(container: Any, status: str) -> Any:
    container.status, container.status_reason = status, None
    return container


class _Volumes(volumes.Cinder):
    def attach(self, context: Any, volmap: Any) -> None:
        cinder = CinderAPI(context)
        cinder.reserve_volume(volmap.cinder_volume_id)
        cinder.attach(volmap.cinder_volume_id, volmap.container_path, driver.CONF.host, volmap.container_uuid)

    def detach(self, context: Any, volmap: Any) -> None:
        cinder = CinderAPI(context)
        cinder.begin_detaching(volmap.cinder_volume_id)
        cinder.detach(volmap)


class Driver(driver.BaseDriver, driver.ContainerDriver, driver.CapsuleDriver):
    capabilities: dict[str, bool] = {}

    def __init__(self) -> None:
        super().__init__()
        self.volume_drivers["cinder"] = _Volumes()

    def get_host_numa_topology(self) -> Any:
        memory = {"mem_total": _MEMORY_MIB, "mem_available": _MEMORY_MIB}
        node = objects.NUMANode(id=0, cpuset=set(range(_CPUS)), pinned_cpus=set(), **memory)
        return objects.NUMATopology(nodes=[node])

    def get_pci_resources(self) -> str:
        return "[]"

    def get_available_resources(self) -> dict[str, Any]:
        counts = {f"{kind}_containers": 0 for kind in ("total", "running", "paused", "stopped")}
        system = {"architecture": "x86_64", "os_type": "linux", "os": "lab", "kernel_version": "0"}
        offers = {"cpus": _CPUS, "labels": {}, "runtimes": ["runc"]}
        return {**super().get_available_resources(), **counts, **system, **offers}

    def search_image(self, context: Any, repo: str, *_arguments: Any) -> Any:
        return [] if _behaviour(repo) == "missing" else [{"name": repo}]

    def pull_image(
        self, context: Any, repo: str, _tag: str, _policy: str, source: str, **_options: Any
    ) -> Any:
        if _behaviour(repo) in ("missing", "unpullable"):
            raise exception.ImageNotFound(image=repo)
        return {"image": repo, "path": None, "driver": source}, True

    def read_tar_image(self, image: Any) -> None:
        """There is no archive whose tags could be read."""

    def create(self, context: Any, container: Any, image: Any, networks: Any, volumes: Any) -> Any:
        container.container_id, container.addresses = uuid4().hex, {}
        # Zun's Docker driver fills these in too, from the image and from Docker.
        container.command = container.command or ["serve"]
        container.hostname = container.hostname or container.container_id[:12]
        container.ports = [int(port.partition("/")[0]) for port in container.exposed_ports or {}]
        for network in networks:
            self.network_attach(context, container, network)
        _become(container, consts.CREATED).save(context)
        return container

    def delete(self, context: Any, container: Any, force: bool) -> None:
        for network in [*(container.addresses or {})]:
            self.network_detach(context, container, network)

    def network_attach(self, context: Any, container: Any, requested: dict[str, Any]) -> None:
        network = requested["network"]
        if network in container.addresses:
            raise exception.ZunException(f"The container is already connected to the network {network}.")
        groups = utils.get_security_group_ids(context, container.security_groups)
        addresses, _port = NeutronAPI(context).create_or_update_port(
            container, network, requested, consts.DEVICE_OWNER_ZUN, groups, set_binding_host=True
        )
        container.addresses = {**container.addresses, network: addresses}
        container.save(context)

    def network_detach(self, context: Any, container: Any, network: str) -> None:
        remaining = dict(container.addresses)
        addresses = remaining.pop(network)
        ports = {address["port"] for address in addresses}
        own_ports = {address["port"] for address in addresses if not address["preserve_on_delete"]}
        NeutronAPI(context).delete_or_unbind_ports(ports, own_ports)
        container.addresses = remaining
        container.save(context)

    def start(self, context: Any, container: Any) -> Any:
        behaviour = _behaviour(container.image)
        if behaviour == "crash":
            raise exception.DockerError(error_msg="the container's process ended with status 1")
        if behaviour == "failing-job":
            container.status_detail = "Exited(3) 1 second ago "
        return _become(container, _STARTED.get(behaviour, consts.RUNNING))

    def reboot(self, context: Any, container: Any, timeout: int) -> Any:
        return self.start(context, container)

    def stop(self, context: Any, container: Any, timeout: int) -> Any:
        return _become(container, consts.STOPPED)

    def pause(self, context: Any, container: Any) -> Any:
        return _become(container, consts.PAUSED)

    def unpause(self, context: Any, container: Any) -> Any:
        return _become(container, consts.RUNNING)

    def show_logs(self, context: Any, container: Any, tail: str = "all", **_options: Any) -> str:
        lines = [f"starting {container.image}\n"]
        if _behaviour(container.image) == "crash":
            lines += ["reading /etc/app.conf\n", "fatal: no such file or directory\n"]
        return "".join(lines[-int(tail) :] if str(tail).isdigit() else lines)

    def show(self, context: Any, container: Any) -> Any:
        return container

    def check_container_exist(self, container: Any) -> bool:
        return bool(container.container_id)

    def update(self, context: Any, container: Any) -> None:
        """There is no process whose limits could change."""

    def update_containers_states(self, *_arguments: Any) -> None:
        """Zun's own records are the only state."""

    def list(self, context: Any) -> Any:
        return objects.Container.list_by_host(context, driver.CONF.host), []
