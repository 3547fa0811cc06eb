"""OpenTofu with its OpenStack provider. Run as a module, this installs them and prints their folder."""

import json
from pathlib import Path

from lab.cache import Cached
from lab.commands import run_main
from lab.toolchains import build_go_program, from_conda_forge

_TOFU = "opentofu=1.11"

# conda-forge has only the provider's 1.x, which adds 10 s to each wait and would flatter us.
_PROVIDER = "terraform-provider-openstack"
_MODULE = f"github.com/{_PROVIDER}/{_PROVIDER}/v3@v3.4.0"


def _build(folder: Path) -> None:
    (folder / "tofu").symlink_to(from_conda_forge(_TOFU) / "tofu")
    build_go_program(_MODULE, folder / _PROVIDER)
    # An override needs no `tofu init`, which would call a registry.
    override = f'"{_PROVIDER}/openstack" = {json.dumps(str(folder))}'
    (folder / "tofurc").write_text(
        f"provider_installation {{\n  dev_overrides {{\n    {override}\n  }}\n}}\n"
    )


def install() -> Path:
    return Cached("opentofu", [_TOFU, _MODULE]).ensure("building OpenTofu's OpenStack provider", _build)


if __name__ == "__main__":
    run_main(lambda: print(install()))
