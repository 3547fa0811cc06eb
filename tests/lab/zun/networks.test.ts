import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { must, show } from "../../support/openstack";
import { newSubnet } from "../libvirt/networks";
import { fixtures, held, idsNamed, pageAt, portsOf, settled, small } from "./containers";

describe("a ZunContainer's networks", () => {
  const make = fixtures();
  // Each network that a container joins is a bridge, so none may overlap another in the lab.
  const [A, B, C, D] = Array.from({ length: 4 }, newSubnet);
  const V6 = `fd00:a${A.split(".")[1]}:a${A.split(".")[2]}`;
  const subject = make.subject();
  let dual, second, third, port, group, args;
  const up = (...networks) => subject.up({ ...args, networks });
  const portOn = async (network) => (await portsOf(subject.id)).find((one) => one.network_id === network.id);
  const addressesOn = async (network) => (await portOn(network)).fixed_ips.map((ip) => ip.ip_address);

  before(async () => {
    [dual, second, third, group] = await Promise.all([
      make.network(`${A}.0/24`, `${V6}::/64`),
      make.network(`${B}.0/24`),
      make.network(`${C}.0/24`),
      make.group(),
    ]);
    port = await make.port(second);
    args = {
      ...small,
      securityGroups: [group.name],
      networks: [{ network: dual.name, fixedIp: `${V6.toUpperCase()}:0::0050` }, { port: port.name }],
    };
    await subject.up(args);
  });

  it("attaches a network by name at an IPv6 address, with its groups, and a port by name", async () => {
    assert.deepEqual(await addressesOn(dual), [`${V6}::50`]);
    assert.deepEqual((await portOn(dual)).security_groups, [group.id]);
    assert.equal((await portOn(second)).id, port.id);
    assert.equal(await subject.refresh(), "same");
  });

  it("gives each address, with its port, under both the network's id and its name", async () => {
    const { addresses, ipAddress } = subject.outputs;
    const [{ ip_address: addr, subnet_id: subnetId }] = port.fixed_ips;
    assert.deepEqual(Object.keys(addresses).sort(), [dual.id, dual.name, second.id, second.name].sort());
    assert.deepEqual(addresses[second.name], [{ addr, version: 4, port: port.id, subnetId }]);
    assert.deepEqual(addresses[second.id], addresses[second.name]);
    assert.equal(ipAddress, `${V6}::50`);
  });

  it("can be imported by a program that gives the same names", async () => {
    const importer = make.subject();
    await importer.up(args, { import: subject.outputs.name });
    assert.equal(importer.id, subject.id);
    importer.state = undefined;
  });

  it("touches nothing when names give way to ids, or the order changes", async () => {
    const before = await portsOf(subject.id);
    const networks = [{ port: port.id }, { network: dual.id, fixedIp: `${V6}::50` }];
    assert.equal((await subject.up({ ...args, networks, securityGroups: [group.id] })).step, "update");
    assert.deepEqual(await portsOf(subject.id), before);
    assert.equal((await subject.up(args)).step, "update");
  });

  it("is deleted first only when its successor needs its address or port", async () => {
    const replaced = { ...args, hostname: "other" };
    for (const entry of [
      { port: port.id },
      { port: port.name },
      { network: dual.id, fixedIp: `${V6}::50` },
    ]) {
      assert.equal((await subject.preview({ ...replaced, networks: [entry] })).deleteFirst, true);
    }
    assert.equal(
      (await subject.preview({ ...replaced, networks: [{ network: dual.id }] })).deleteFirst,
      false,
    );
  });

  it("refuses to be deleted first for a successor that cannot be had", async () => {
    await assert.rejects(
      subject.up({ ...args, image: "missing", imageDriver: "glance" }),
      /image: Zun does not find missing/,
    );
    await assert.rejects(
      subject.up({ ...args, imagePullPolicy: "never" }),
      /imagePullPolicy: .*deleted first/,
    );
    await assert.rejects(subject.up({ ...args, runtime: "runc" }), /runtime: .*deleted first/);
    const networks = [{ port: (await portOn(dual)).id }];
    await assert.rejects(
      subject.up({ ...args, hostname: "other", networks }),
      /networks\[0\]\.port: Zun made this port/,
    );
    await assert.rejects(subject.up(args, { replace: true }), /is taken by .*deleteBeforeReplace/);
    assert.deepEqual(await idsNamed(subject.name), [subject.id]);
  });

  it("attaches what came, detaches what went, and leaves the rest", async () => {
    const kept = await portOn(dual);
    await up(args.networks[0], { network: third.name, fixedIp: `${C}.9` });
    assert.deepEqual(await portOn(dual), kept);
    assert.deepEqual(await addressesOn(third), [`${C}.9`]);
    assert.match(await pageAt(`${C}.9`), /Hello/);
    assert.equal((await show("network", `/ports/${port.id}`)).port.device_id, "");
    assert.deepEqual(Object.keys((await held(subject.id)).addresses).sort(), [dual.id, third.id].sort());
  });

  it("attaches again what someone detached, and leaves what someone attached", async () => {
    const { id } = subject;
    await must("container", "POST", `/containers/${id}/network_detach?network=${third.id}`);
    await settled(id, ({ addresses }) => !addresses[third.id]);
    await must("container", "POST", `/containers/${id}/network_attach?network=${second.id}`);
    await settled(id, ({ addresses }) => addresses[second.id]);
    assert.equal(await subject.refresh(), "changed");
    await up({ network: dual.name, fixedIp: `${A}.7` }, { network: third.name, fixedIp: `${C}.9` });
    assert.deepEqual([await addressesOn(dual), await addressesOn(third)], [[`${A}.7`], [`${C}.9`]]);
    assert.ok(await portOn(second));
  });

  it("reports an attachment that fails after Zun has accepted it, and keeps what was to go", async () => {
    const full = await make.network(`${D}.0/30`);
    await make.port(full);
    await assert.rejects(
      up({ network: dual.name }, { network: full.name }),
      /Zun failed in attaching the network/,
    );
    assert.ok(await portOn(third));
    await up({ network: dual.name });
    assert.equal(await portOn(third), undefined);
  });

  it("waits for an attachment that an interrupted update began, and does not ask for it again", async () => {
    await must("container", "POST", `/containers/${subject.id}/network_attach?network=${third.id}`);
    await settled(subject.id, ({ addresses }) => addresses[third.id]);
    const attached = await portOn(third);
    // Zun is done in a moment here, so the proxy shows the attachment as under way for two looks.
    let looks = 0;
    await behindProxy(
      async (call, forward) => {
        if (looks >= 2 || !call.startsWith("GET /v1/containers/*")) return undefined;
        const [status, body] = await forward();
        delete body.addresses?.[third.id];
        for (const action of body.containerActions ?? []) action.finish_time = null;
        if (body.containerActions) looks++;
        return [status, body];
      },
      () => up({ network: dual.name }, { network: third.name }),
    );
    assert.equal(looks, 2);
    assert.deepEqual(await portOn(third), attached);
    await up({ network: dual.name });
  });

  it("finds what is wrong with a reference in the preview", async () => {
    const refused = (change, message) =>
      assert.rejects(make.subject().preview({ ...small, ...change }), message);
    await refused(
      { networks: [{ network: "privat" }] },
      /networks\[0\]\.network: no network has the name or id "privat"/,
    );
    await refused({ networks: [{ port: "none" }] }, /networks\[0\]\.port: no port has/);
    await refused({ securityGroups: [group.id, "none"] }, /securityGroups\[1\]: no security group has/);
    await refused(
      { networks: [{ network: second.id }, { port: port.id }] },
      /networks\[1\]: is on the same network/,
    );
    await refused(
      { networks: [{ network: second.id, fixedIp: "10.9.0.1" }] },
      new RegExp(`fixedIp: .* in ${B}.0/24`),
    );
  });

  it("makes nothing when the address is a port's, or the network is external", async () => {
    const other = make.subject();
    const networks = [{ network: second.id, fixedIp: port.fixed_ips[0].ip_address }];
    await assert.rejects(
      other.up({ ...small, networks }),
      new RegExp(`fixedIp: .* belongs to the port ${port.id}`),
    );
    await assert.rejects(
      other.up({ ...small, networks: [{ network: "public" }] }),
      /networks: .*floating IP/,
    );
    assert.deepEqual(await idsNamed(other.name), []);
  });

  it("gives up the network that Zun chose once the program lists its own, and leaves a given port behind", async () => {
    const other = make.subject();
    await other.up({ image: small.image });
    assert.equal((await portsOf(other.id)).length, 1);
    await other.up({ image: small.image, networks: [{ port: port.id }] });
    assert.deepEqual(
      (await portsOf(other.id)).map(({ id }) => id),
      [port.id],
    );
    await other.destroy();
    assert.equal((await show("network", `/ports/${port.id}`)).port.device_id, "");
  });
});
