"""Storage in which each volume and snapshot is a sparse file, named by its id."""

import os
import subprocess
from pathlib import Path
from typing import Any

from cinder.volume import driver


def _file(volume: Any) -> Path:
    return Path.home() / "volumes" / volume.id


def _copy(source: Any, target: Any) -> None:
    subprocess.run(["cp", "--sparse=always", _file(source), _file(target)], check=True)


class Driver(driver.VolumeDriver):
    def _nothing(self, *_arguments: Any, **_options: Any) -> None:
        """A file on the same machine needs no export."""

    check_for_setup_error = ensure_export = create_export = remove_export = terminate_connection = _nothing

    def create_volume(self, volume: Any) -> None:
        _file(volume).touch()
        self.extend_volume(volume, volume.size)

    def extend_volume(self, volume: Any, new_size: int) -> None:
        os.truncate(_file(volume), new_size << 30)

    def delete_volume(self, volume: Any) -> None:
        _file(volume).unlink(missing_ok=True)

    delete_snapshot = delete_volume

    def create_snapshot(self, snapshot: Any) -> None:
        _copy(snapshot.volume, snapshot)

    def create_cloned_volume(self, volume: Any, source: Any) -> None:
        _copy(source, volume)
        self.extend_volume(volume, volume.size)

    create_volume_from_snapshot = create_cloned_volume

    def clone_image(self, _context: Any, volume: Any, *_arguments: Any) -> tuple[None, bool]:
        """Leaves the volume empty: no guest boots from it, so Cinder need not download the image."""
        self.create_volume(volume)
        return None, True

    def initialize_connection(self, volume: Any, *_arguments: Any, **_options: Any) -> dict[str, Any]:
        return {"driver_volume_type": "local", "data": {"device_path": str(_file(volume))}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "files",
            "vendor_name": "lab",
            "driver_version": "1",
            "storage_protocol": "iSCSI",
            "total_capacity_gb": "infinite",
            "free_capacity_gb": "infinite",
            "reserved_percentage": 0,
        }
