import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { NovaServer } from "../../../sdk";
import { Project } from "../../support/nova";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { until } from "../../support/wait";
import { isSecret } from "../../support/wire";

describe("a NovaServer with everything", () => {
  const [lab, admin] = [new Project(), new Project("lab-admin")];
  /** As large as the lab's Nova takes. */
  const motd = "é".repeat(3840);
  let subject, id, args, image, web, ssh, data, logs;

  const change = async (changes) => {
    const { step } = await subject.up((args = { ...args, ...changes }));
    assert.deepEqual([step, subject.id], ["update", id]);
  };
  const groupsOf = async () => (await lab.portsOf(id)).map((port) => port.security_groups.sort());
  const statusOf = async (volume) => (await lab.volume(volume.id)).status;

  before(async () => {
    const keyName = uniqueName("key");
    const { x } = generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" });
    const blob = Buffer.concat([
      Buffer.from("\0\0\0\x0bssh-ed25519\0\0\0\x20"),
      Buffer.from(x!, "base64url"),
    ]);
    const keypair = { name: keyName, public_key: `ssh-ed25519 ${blob.toString("base64")}` };
    lab.deleteLater("compute", `/os-keypairs/${keyName}`);
    [image, web, ssh, data, logs] = await Promise.all([
      lab.makeImage(uniqueName("debian")),
      lab.make("security-groups", { name: uniqueName("web") }),
      lab.make("security-groups", { name: uniqueName("ssh") }),
      lab.makeVolume(),
      lab.makeVolume(),
      lab.call("compute", "POST", "/os-keypairs", { keypair }),
    ]);
    subject = lab.subject();
    args = {
      image: image.name,
      flavor: "tiny",
      keyName,
      availabilityZone: "nova",
      securityGroups: [web.name],
      networks: [{ network: "private" }],
      volumes: [data.name],
      floatingIp: { pool: "public" },
      userData: { packages: ["nginx"] },
      configDrive: true,
      files: [{ path: "/etc/motd", content: motd }],
      metadata: { role: "web", "old key": "1" },
    };
    await subject.up(args);
    id = subject.id;
  });

  after(() => lab.clear());

  it("is made as it was described", async () => {
    const server = await lab.server(id);
    assert.deepEqual(
      [server.status, server.image.id, server.key_name, server.config_drive, server.metadata.role],
      ["ACTIVE", image.id, args.keyName, "True", "web"],
    );
    const version = { "openstack-api-version": "compute 2.3" };
    const seen = (await admin.call("compute", "GET", `/servers/${id}`, undefined, version)).server;
    assert.equal(atob(seen["OS-EXT-SRV-ATTR:user_data"]), "#cloud-config\npackages:\n  - nginx\n");
    assert.deepEqual((await lab.handed(id)).files, { "/etc/motd": motd });
    assert.deepEqual(await groupsOf(), [[web.id]]);
    assert.equal((await lab.volume(data.id)).attachments[0].server_id, id);
  });

  it("is reached by its floating IP, and keeps its admin password secret", async () => {
    const { ipAddress, publicIps, privateIps, connection, adminPassword } = subject.outputs;
    const [port] = await lab.portsOf(id);
    assert.equal((await lab.floatingIp(ipAddress)).port_id, port.id);
    assert.deepEqual([publicIps, privateIps], [[ipAddress], port.fixed_ips.map((ip) => ip.ip_address)]);
    assert.deepEqual(connection, { host: ipAddress, port: 22, machineId: id });
    assert.equal((await lab.handed(id)).adminPassword, adminPassword);
    assert.ok(isSecret(subject.state.outputs.adminPassword) && !subject.transcript.includes(adminPassword));
  });

  it("can be imported by name, with its image and flavor given by name", async () => {
    const importer = new Subject(NovaServer);
    await assert.rejects(importer.up({ flavor: "small" }, { import: id }), /does not match.*its flavor/);
    await assert.rejects(importer.up({ image: "base" }, { import: id }), /does not match.*its image/);
    await importer.up(args, { import: subject.outputs.name });
    assert.deepEqual([importer.id, importer.outputs.ipAddress], [id, subject.outputs.ipAddress]);
  });

  it("is not replaced when its image is spelled as an id", async () => {
    assert.equal((await subject.preview({ ...args, image: image.id })).step, "update");
  });

  it("shows no change when its image is retired and another takes the name", async () => {
    await lab.call("image", "DELETE", `/images/${image.id}`);
    const successor = await lab.makeImage(image.name);
    assert.equal(await subject.refresh(), "same");
    assert.equal((await subject.preview(args)).step, "same");
    const { step, deleteFirst, warnings } = await subject.preview({ ...args, image: successor.id });
    assert.deepEqual([step, deleteFirst], ["replace", true]);
    assert.match(warnings, /destroys the root disk[^]*deleted first.*volume/);
  });

  it("stops `up --replace` with the old server whole, since it holds the volume", async () => {
    await assert.rejects(subject.up(args, { replace: true }), /volume .* is taken.*deleteBeforeReplace/);
    assert.deepEqual(await lab.idsNamed(subject.name), [id]);
  });

  it("changes its name, metadata, password and groups in place, leaving other people's alone", async () => {
    await lab.call("compute", "POST", `/servers/${id}/metadata`, { metadata: { theirs: "kept" } });
    await lab.act(id, { addSecurityGroup: { name: "default" } });
    const foreign = (await groupsOf())[0].find((group) => group !== web.id);
    const name = `${subject.name}-renamed`;
    await change({ name, metadata: { role: "db" }, securityGroups: [ssh.id], adminPassword: "n3w-Password" });
    const server = await lab.server(id);
    const { pulumi_nonce, pulumi_owner, ...metadata } = server.metadata;
    assert.deepEqual([server.name, metadata], [name, { role: "db", theirs: "kept" }]);
    assert.ok(pulumi_nonce && pulumi_owner);
    assert.deepEqual(await groupsOf(), [[ssh.id, foreign].sort()]);
    assert.equal((await lab.handed(id)).adminPassword, "n3w-Password");
    assert.ok(!subject.transcript.includes("n3w-Password"));
  });

  it("swaps a volume and adds a network in place, giving the new port its groups", async () => {
    const [first] = await lab.portsOf(id);
    await change({ volumes: [logs.id], networks: [{ network: "private" }, { network: "isolated" }] });
    assert.deepEqual([await statusOf(data), await statusOf(logs)], ["available", "in-use"]);
    const added = (await lab.portsOf(id)).filter((port) => port.id !== first.id);
    assert.deepEqual(
      added.map((port) => port.security_groups),
      [[ssh.id]],
    );
    assert.equal(subject.outputs.privateIps.at(-1), added[0].fixed_ips[0].ip_address);
  });

  it("sees a detached floating IP and a removed group, and puts the same ones back", async () => {
    const address = await lab.floatingIp(subject.outputs.ipAddress);
    await lab.call("network", "PUT", `/floatingips/${address.id}`, { floatingip: { port_id: null } });
    await lab.act(id, { removeSecurityGroup: { name: ssh.name } });
    assert.equal(await subject.refresh(), "changed");
    await change({ networks: [{ network: "private" }] });
    assert.equal((await lab.floatingIp(address.floating_ip_address)).port_id, address.port_id);
    assert.deepEqual(
      (await groupsOf()).map((groups) => groups.includes(ssh.id)),
      [true],
    );
  });

  it("chooses its address again when the preferences or its access address change", async () => {
    await change({ sshInterface: "private", ipVersion: 6 });
    assert.match(subject.outputs.ipAddress, /^fd00:10:/);
    await lab.call("compute", "PUT", `/servers/${id}`, { server: { accessIPv6: "2001:db8::7" } });
    await subject.refresh();
    assert.equal(subject.outputs.ipAddress, "2001:db8::7");
  });

  it("reports a resize that Nova gives up, and confirms one that works", async () => {
    const failing = { ...args, flavor: "small", metadata: { lab_fail_resize: "no room" } };
    await assert.rejects(subject.up(failing), /Nova gave up the resize to small/);
    await change({ flavor: "small" });
    const { status, flavor, metadata } = await lab.server(id);
    assert.equal((await lab.call("compute", "GET", `/flavors/${flavor.id}`)).flavor.name, "small");
    assert.deepEqual([status, metadata.lab_fail_resize], ["ACTIVE", undefined]);
    await assert.rejects(subject.preview({ ...args, flavor: "tiny" }), /flavor: .*disks only grow/);
  });

  it("reboots, and does not replace, a server that ran before it fell into ERROR", async () => {
    await admin.act(id, { "os-resetState": { state: "error" } });
    await until("it is in ERROR", async () => (await lab.server(id)).status === "ERROR");
    await subject.refresh();
    await change({});
    assert.equal((await lab.server(id)).status, "ACTIVE");
    assert.equal(await subject.refresh(), "same");
  });

  it("takes its port and floating IP with it, and leaves the volume", async () => {
    const { floatingIpAddress } = subject.outputs;
    await subject.destroy();
    assert.deepEqual([await lab.parts(id), await lab.floatingIp(floatingIpAddress)], [[], undefined]);
    assert.equal(await statusOf(logs), "available");
  });
});
