import assert from "node:assert/strict";
import { associate, setFloatingIp } from "../../../provider/openstack/floating-ip";
import { behindProxy } from "../../support/behind-proxy";
import { sessionOf, watchedOperation } from "../../support/clouds";
import { Project } from "../../support/nova";
import { login } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";

/** In a project and a pool that no other test uses, since these take whichever address is idle. */
describe("a NovaServer's floating IP", () => {
  const [other, admin] = [new Project("lab-other"), new Project("lab-admin")];
  let pool, network, base, context;

  const allocate = () => other.make("floatingips", { floating_network_id: pool.id });
  const inPool = () => other.list("floatingips", { floating_network_id: pool.id });
  const portAt = async (address) => (await other.floatingIp(address)).port_id;
  const deviceWith = (port) => ({ noun: "server" as const, id: port.id, ports: [port] });
  const take = (port) => setFloatingIp(context, deviceWith(port), { pool, reuseFree: true });

  before(async () => {
    const operation = watchedOperation();
    context = { ...operation, session: await sessionOf({ cloud: "lab-other" }, operation) };
    pool = await admin.make("networks", { name: uniqueName("pool") });
    // Room for the router and twenty addresses.
    const allocation_pools = [{ start: "198.51.100.10", end: "198.51.100.30" }];
    const outer = { cidr: "198.51.100.0/24", ip_version: 4, enable_dhcp: false, allocation_pools };
    await admin.make("subnets", { network_id: pool.id, ...outer });
    const target_tenant = (await login("lab-other")).projectId;
    await admin.make("rbac-policies", {
      object_type: "network",
      object_id: pool.id,
      action: "access_as_external",
      target_tenant,
    });
    network = await other.make("networks", { name: uniqueName("net") });
    const subnet = await other.make("subnets", {
      network_id: network.id,
      cidr: "10.30.0.0/24",
      ip_version: 4,
    });
    const router = await other.make("routers", { external_gateway_info: { network_id: pool.id } });
    const link = (verb) =>
      other.call("network", "PUT", `/routers/${router.id}/${verb}_router_interface`, {
        subnet_id: subnet.id,
      });
    await link("add");
    other.later(() => link("remove"));
    base = { cloud: "lab-other", image: "base", flavor: "tiny" };
  });

  after(async () => {
    await other.clear();
    await admin.clear();
  });

  describe("on one server", () => {
    let subject, spare, own;
    const up = (floatingIp) =>
      subject.up({ ...base, networks: [{ network: "isolated" }, { network: network.id }], floatingIp });

    before(() => (subject = other.subject()));

    it("says that there is no router, leaks no address, and is repaired when there is one", async () => {
      const unrouted = { ...base, networks: [{ network: "isolated" }], floatingIp: { pool: pool.name } };
      await assert.rejects(subject.up(unrouted), /no router joins/);
      assert.deepEqual(await inPool(), []);
      const { id } = subject;
      await up({ pool: pool.name });
      own = subject.outputs.ipAddress;
      assert.deepEqual([subject.id, (await other.port(await portAt(own))).network_id], [id, network.id]);
    });

    it("keeps the old address when the new one cannot be had", async () => {
      await assert.rejects(up({ pool: "public" }), /no router joins/);
      assert.ok(await portAt(own));
    });

    it("releases the address that it allocated once it has a given one", async () => {
      spare = (await allocate()).floating_ip_address;
      await up({ address: spare });
      assert.deepEqual([subject.outputs.ipAddress, await other.floatingIp(own)], [spare, undefined]);
    });

    it("never releases a given address, or an idle one that it took", async () => {
      await up(undefined);
      assert.equal(await portAt(spare), null);
      await up({ reuseFree: true });
      assert.equal(subject.outputs.ipAddress, spare);
      await up(undefined);
      assert.equal(await portAt(spare), null);
    });

    it("goes without where it is optional and none is idle", async () => {
      await other.call("network", "DELETE", `/floatingips/${(await other.floatingIp(spare)).id}`);
      await up({ reuseFree: true, optional: true });
      assert.deepEqual([subject.outputs.publicIps, await inPool()], [[], []]);
      assert.equal(await subject.refresh(), "same");
    });

    it("keeps an address that it allocated, once the program names it", async () => {
      await up({ pool: pool.id, reuseFree: true });
      const address = subject.outputs.ipAddress;
      await up({ address });
      await subject.destroy();
      const left = await other.floatingIp(address);
      assert.equal(left.port_id, null);
      await other.call("network", "DELETE", `/floatingips/${left.id}`);
    });
  });

  describe("among many", () => {
    let ports, idle;

    before(async () => {
      const blank = { network_id: network.id };
      ({ ports } = await other.call("network", "POST", "/ports", { ports: Array(21).fill(blank) }));
      for (const { id } of ports) other.deleteLater("network", `/ports/${id}`);
      idle = await Promise.all(Array.from({ length: 20 }, allocate));
    });

    it("is never the same for twenty that take an idle one at once", async () => {
      const ids = await Promise.all(ports.slice(1).map(take));
      const addresses = await inPool();
      assert.deepEqual(
        ids.map((id) => addresses.find((one) => one.id === id).port_id),
        ports.slice(1).map(({ id }) => id),
      );
    });

    it("is not taken from a server in another process that got there first", async () => {
      const [stale] = idle;
      const holder = await portAt(stale.floating_ip_address);
      assert.equal(await associate(context.session, stale, deviceWith(ports[0])), undefined);
      assert.equal(await portAt(stale.floating_ip_address), holder);
    });

    it("says when the pool is exhausted", () =>
      assert.rejects(take(ports[0]), /floatingIp.pool: .* has no addresses left/));
  });

  it("says when the project's quota is used up", async () => {
    const port = await other.make("ports", { network_id: network.id });
    // The lab's Neutron counts no quotas.
    const refusal = { NeutronError: { type: "OverQuota", message: "Quota exceeded" } };
    await behindProxy(
      (call) => (call === "POST /v2.0/floatingips" ? [409, refusal] : undefined),
      () => assert.rejects(take(port), /floatingIp: this project's quota .* is used up/),
    );
  });

  it("says when the cloud has none", async () => {
    const withoutRouters = async (call: string, forward) => {
      if (!call.endsWith("/extensions")) return undefined;
      const [status, { extensions }] = await forward();
      return [status, { extensions: extensions.filter(({ alias }) => alias !== "router") }] as [
        number,
        unknown,
      ];
    };
    const args = { ...base, networks: [{ network: network.id }], floatingIp: { pool: "public" } };
    await behindProxy(withoutRouters, () =>
      assert.rejects(other.subject().preview(args), /offers no floating IPs/),
    );
  });
});
