"""Storage that accepts every volume and holds no data."""

from typing import Any

from cinder.volume import driver


class Driver(driver.VolumeDriver):
    def _nothing(self, *_arguments: Any, **_options: Any) -> None:
        """Cinder's own records are all there is to a volume."""

    check_for_setup_error = create_volume = delete_volume = extend_volume = _nothing
    create_snapshot = delete_snapshot = create_volume_from_snapshot = create_cloned_volume = _nothing
    ensure_export = create_export = remove_export = terminate_connection = _nothing

    def clone_image(self, *_arguments: Any, **_options: Any) -> tuple[None, bool]:
        """Claims the copy as made, so that Cinder does not download the image."""
        return None, True

    def initialize_connection(self, *_arguments: Any, **_options: Any) -> dict[str, Any]:
        return {"driver_volume_type": "fake", "data": {}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "noop",
            "vendor_name": "lab",
            "driver_version": "1",
            "storage_protocol": "iSCSI",
            "total_capacity_gb": "infinite",
            "free_capacity_gb": "infinite",
            "reserved_percentage": 0,
        }
