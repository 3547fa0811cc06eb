import assert from "node:assert/strict";
import { NovaServer } from "../../../sdk";
import { endpoint, labAuth, show } from "../../support/openstack";
import { cloud, saltFile } from "../../support/salt";
import { Subject } from "../../support/subject";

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
    const held = (await show("compute", `/servers/${server.id}`)).server;
    assert.deepEqual(
      [held.status, held.metadata.profile, held.config_drive, held.security_groups],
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
