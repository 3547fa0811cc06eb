"""A hypervisor that runs nothing: Nova's own fake one, with ways for a test to steer and observe it."""

import json
import time
from typing import Any

from nova import context as contexts
from nova import exception, objects
from nova.virt import configdrive, fake


class Driver(fake.FakeDriverWithoutFakeNodes):
    capabilities = {**fake.FakeDriver.capabilities, "supports_migrate_to_same_host": True}

    def init_host(self, host: str) -> None:
        super().init_host(host)
        self._given: dict[str, dict[str, Any]] = {}
        # The fake keeps its guests in memory, and they should outlast `down` and `up`.
        for instance in objects.InstanceList.get_by_host(contexts.get_admin_context(), host):
            self.instances[instance.uuid] = fake.FakeInstance(
                instance.name, instance.power_state, instance.uuid
            )

    def spawn(
        self,
        context: Any,
        instance: Any,
        image_meta: Any,
        injected_files: list[tuple[str, bytes]] | None,
        admin_password: str | None,
        *arguments: Any,
        **options: Any,
    ) -> None:
        if reason := instance.metadata.get("lab_fail_build"):
            raise exception.BuildAbortException(instance_uuid=instance.uuid, reason=reason)
        time.sleep(float(instance.metadata.get("lab_build_seconds", 0)))
        # As with libvirt's driver, whose writing to the disk is off by default.
        delivered = injected_files if configdrive.required_by(instance) else None
        files = {path: content.decode(errors="replace") for path, content in delivered or []}
        self._given.setdefault(instance.uuid, {"files": files, "adminPassword": admin_password})
        super().spawn(context, instance, image_meta, injected_files, admin_password, *arguments, **options)

    def migrate_disk_and_power_off(
        self, context: Any, instance: Any, *_arguments: Any, **_options: Any
    ) -> None:
        if reason := instance.metadata.get("lab_fail_resize"):
            raise exception.InstanceFaultRollback(exception.ResizeError(reason=reason))

    def set_admin_password(self, instance: Any, new_pass: str) -> None:
        self._given.setdefault(instance.uuid, {})["adminPassword"] = new_pass

    def get_console_output(self, context: Any, instance: Any) -> str:
        """What Nova handed the hypervisor, which no other call shows."""
        return json.dumps(self._given.get(instance.uuid, {}))
