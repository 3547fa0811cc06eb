import assert from "node:assert/strict";
import { NovaServer } from "../../../sdk";
import { endpoint, labAuth, must, show } from "../../support/openstack";
import { cloud, saltFile } from "../../support/salt";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { until } from "../../support/wait";

const { auth_url, username, password, project_name } = labAuth();
const PROVIDER = {
  driver: "openstack",
  identity_url: `${auth_url}/auth/tokens`,
  user: username,
  password,
  tenant: project_name,
  compute_region: "RegionOne",
  compute_name: "nova",
  service_type: "compute",
  deploy: false,
};
const BASE = { provider: "lab", image: "base", size: "tiny", networks: [{ fixed: ["private"] }] };

const profileOf = (web, provider = {}) =>
  cloud({ lab: { ...PROVIDER, ...provider } }, { base: BASE, web: { extends: "base", ...web } }).profiles.web;

describe("a salt-cloud profile in the lab", () => {
  const server = new Subject(NovaServer);
  after(() => server.destroy());

  it("makes a server with a floating IP, and keeps the password secret", async () => {
    const { args, opts } = profileOf({
      networks: [{ fixed: ["private"] }, { floating: ["public"] }],
      security_groups: "default",
      files: { "/etc/motd": saltFile("hello\n", "motd") },
      userdata_file: saltFile("#!/bin/sh\ntrue\n", "user-data"),
      config_drive: true,
      wait_for_ip_timeout: 150,
    });
    // Another test's address may be idle for a moment.
    Object.assign(args.floatingIp, { reuseFree: false });
    await server.up(args, opts);
    const actual = (await show("compute", `/servers/${server.id}`)).server;
    assert.deepEqual(
      [actual.status, actual.metadata.profile, actual.config_drive, actual.security_groups],
      ["ACTIVE", "web", "True", [{ name: "default" }]],
    );
    const { floatingips } = await show(
      "network",
      `/floatingips?floating_ip_address=${server.outputs.ipAddress}`,
    );
    assert.equal(floatingips[0].port_details.device_id, server.id);
    assert.equal((await server.preview(args, opts)).step, "same");
    assert.ok(!server.transcript.includes(`"${password}"`));
  });

  it("waits for Rackspace's automation, with the profile's key pair, zone and address", async () => {
    const name = uniqueName("salt");
    const public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
    await must("compute", "POST", "/os-keypairs", { keypair: { name, public_key } });
    const { args, opts } = profileOf({
      rackconnect: true,
      managedcloud: true,
      ssh_key_name: name,
      availability_zone: "nova",
      ssh_interface: "private_ips",
      protocol: "ipv6",
    });
    const managed = new Subject(NovaServer);
    try {
      const making = managed.up({ ...args, name }, opts);
      for (const [key, value] of [
        ["rackconnect_automation_status", "DEPLOYED"],
        ["rax_service_level_automation", "Complete"],
      ]) {
        await Promise.race([making, until(key, async () => managed.said("progress").includes(key))]);
        assert.equal(managed.state, undefined);
        const [{ id }] = (await show("compute", `/servers?name=${name}`)).servers;
        await must("compute", "POST", `/servers/${id}/metadata`, { metadata: { [key]: value } });
      }
      await making;
      const actual = (await show("compute", `/servers/${managed.id}`)).server;
      assert.deepEqual(
        [actual.key_name, actual["OS-EXT-AZ:availability_zone"], managed.outputs.ipAddress],
        [name, "nova", actual.addresses.private.find(({ version }) => version === 6).addr],
      );
    } finally {
      await managed.destroy();
      await must("compute", "DELETE", `/os-keypairs/${name}`);
    }
  });

  it("imports instance_id through base_url, and changes nothing", async () => {
    const before = (await show("compute", `/servers/${server.id}`)).server;
    const provider = { base_url: await endpoint("compute"), compute_name: undefined };
    const { args, opts } = profileOf({ instance_id: server.id }, provider);
    const imported = new Subject(NovaServer);
    await imported.up(args, opts);
    assert.deepEqual([imported.id, imported.outputs.ipAddress], [server.id, server.outputs.ipAddress]);
    assert.equal((await imported.preview(args, opts)).step, "same");
    assert.equal((await show("compute", `/servers/${server.id}`)).server.updated, before.updated);
  });
});
