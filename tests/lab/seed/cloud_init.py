"""Reads seeds with the lab guest's own cloud-init. Each line of input is a request, and gets a line back."""

import json
import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml
from cloudinit import distros, handlers, helpers, sources, user_data, util
from cloudinit.config import schema
from cloudinit.distros import ug_util
from cloudinit.handlers import cloud_config, jinja_template, shell_script
from cloudinit.net import eni, netplan, network_manager, network_state, networkd
from cloudinit.sources.helpers import openstack


def consume(blob: bytes | str, folder: Path) -> dict[str, Any]:
    """What cloud-init makes of user data: its parts, the merged configuration, and the scripts."""
    paths = helpers.Paths({"cloud_dir": str(folder), "run_dir": str(folder)})
    Path(paths.get_runpath("instance_data_sensitive")).write_text('{"v1": {"local_hostname": "rendered"}}')
    config, scripts = cloud_config.CloudConfigPartHandler(paths), shell_script.ShellScriptPartHandler(paths)
    jinja = jinja_template.JinjaTemplatePartHandler(paths, sub_handlers=[config, scripts])
    known = {kind: handler for handler in (config, scripts, jinja) for kind in handler.list_types()}
    parts = []

    def handle(_data: None, filename: str, payload: str, headers: dict[str, str]) -> None:
        parts.append(payload)
        if handler := known.get(headers["Content-Type"]):
            handlers.run_part(handler, None, filename, payload, "always", headers)

    handlers.walk(user_data.UserDataProcessor(paths).process(blob), handle, None)
    merged = config.cloud_buf or {}
    return {
        "parts": parts,
        "config": merged,
        "scripts": [path.read_bytes().decode() for path in sorted(folder.glob("instance/scripts/*"))],
    }


def schema_problem(config: dict[str, Any]) -> str | None:
    try:
        schema.validate_cloudconfig_schema(config, schema.get_schema(), strict=True)
    except schema.SchemaValidationError as error:
        return str(error)
    return None


def accounts(config: dict[str, Any]) -> dict[str, Any]:
    """The accounts that are made, and the one that gets the SSH keys, where the default user is `debian`."""
    distro = distros.fetch("debian")("debian", {"default_user": {"name": "debian"}}, None)
    users, _groups = ug_util.normalize_users_groups(
        json.loads(json.dumps({"users": ["default"], **config}, default=str)), distro
    )
    return {"accounts": sorted(users), "account": ug_util.extract_default(users)[0]}


def read_drive(drive: str, macs: dict[str, str]) -> dict[str, Any]:
    if Path(drive, "openstack").exists():
        found = openstack.ConfigDriveReader(drive).read_v2()
        meta, user = found["metadata"], found["userdata"]
        vendor = sources.convert_vendordata(found["vendordata"])
        network = openstack.convert_net_json(found.get("networkdata"), macs)
    else:
        found = util.pathprefix2dict(drive, ["meta-data", "user-data"], ["vendor-data", "network-config"])
        meta, user, vendor = util.load_yaml(found["meta-data"]), found["user-data"], found.get("vendor-data")
        network = util.load_yaml(found.get("network-config", ""))
    with tempfile.TemporaryDirectory() as folder:
        result = consume(user, Path(folder))
    config = result["config"]
    extras = {**accounts(config), "schemaProblem": schema_problem(config)}
    return {**result, **extras, "meta": meta, "vendor": util.load_yaml(vendor or ""), "network": network}


def render_network(config: dict[str, Any]) -> dict[str, str]:
    """The files that cloud-init writes for each network manager, as one text."""
    # The guest's account for networkd is not on this machine.
    util.chownbyname = lambda *_arguments: None
    rendered = {}
    for module in (eni, netplan, network_manager, networkd):
        # A renderer edits the state that it is given.
        state = network_state.parse_net_config_data(config, skip_broken=False)
        with tempfile.TemporaryDirectory() as folder:
            module.Renderer({"features": []}).render_network_state(state, target=folder)
            files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
            rendered[module.__name__.rpartition(".")[2]] = "".join(path.read_text() for path in files)
    return rendered


def load_yaml(text: str) -> Any:
    return yaml.safe_load(text.encode())


FUNCTIONS: dict[str, Any] = {"drive": read_drive, "network": render_network, "yaml": load_yaml}

logging.disable()
for line in sys.stdin:
    function, *arguments = json.loads(line)
    try:
        reply = {"value": FUNCTIONS[function](*arguments)}
    except Exception as error:
        reply = {"error": repr(error)}
    print(json.dumps(reply, default=repr), flush=True)
