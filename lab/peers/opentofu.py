"""OpenTofu with one provider. Run as a module, this installs them and prints their folder.

The argument `libvirt` chooses that provider over OpenStack's.
"""

import json
import sys
from pathlib import Path

from lab import packages
from lab.cache import Cached
from lab.commands import run_main
from lab.toolchains import build_go_program, from_conda_forge

_TOFU = "opentofu=1.11"

# conda-forge has only the provider's 1.x, which adds 10 s to each wait and would flatter us.
_OPENSTACK = "github.com/terraform-provider-openstack/terraform-provider-openstack/v3@v3.4.0"
_LIBVIRT = "github.com/dmacvicar/terraform-provider-libvirt@v0.8.3"


def _install(service: str, module: str) -> Path:
    def build(folder: Path) -> None:
        (folder / "tofu").symlink_to(from_conda_forge(_TOFU) / "tofu")
        build_go_program(module, folder / f"terraform-provider-{service}")
        # An override needs no `tofu init`, which would call a registry.
        override = f'"{module.split("/")[1]}/{service}" = {json.dumps(str(folder))}'
        (folder / "tofurc").write_text(
            f"provider_installation {{\n  dev_overrides {{\n    {override}\n  }}\n}}\n"
        )

    return Cached("opentofu", [_TOFU, module]).ensure(f"building terraform-provider-{service}", build)


def install() -> Path:
    if sys.argv[1:] != ["libvirt"]:
        return _install("openstack", _OPENSTACK)
    # The provider makes its cloud-init drives with mkisofs.
    packages.install(["genisoimage"])
    return _install("libvirt", _LIBVIRT)


if __name__ == "__main__":
    run_main(lambda: print(install()))
