import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { BASE, Project } from "../../support/nova";

describe("a NovaServer, where the cloud's back ends do more than the lab's", () => {
  const lab = new Project();
  let subject, volume;
  const args = { ...BASE, floatingIp: { pool: "public" } };
  before(async () => ([subject, volume] = [lab.subject(), await lab.makeVolume()]));
  after(() => lab.clear());

  async function made() {
    subject = lab.subject();
    await subject.up(BASE);
    return lab.server(subject.id);
  }

  it("is made, and given a volume, at microversions that allow multiattach, which rules out files", async () => {
    const versions: unknown[] = [];
    const rule = async (call, forward, headers) => {
      if (/^POST .*\/(servers|os-volume_attachments)$/.test(call))
        versions.push(headers["openstack-api-version"]);
      if (!/^GET .*\/volumes\/\*$/.test(call)) return undefined;
      const [status, body] = await forward();
      return [status, { volume: { ...body.volume, multiattach: true } }] as [number, unknown];
    };
    await behindProxy(rule, async () => {
      const both = { ...args, volumes: [volume.id], files: [{ path: "/etc/motd", content: "" }] };
      await assert.rejects(subject.preview(both), /files: .*multiattach/);
      await subject.up(args);
      await subject.up({ ...args, volumes: [volume.id] });
    });
    assert.deepEqual(versions, ["compute 2.72", "compute 2.60"]);
    assert.equal((await lab.volume(volume.id)).attachments[0].server_id, subject.id);
  });

  it("reports a detachment that Nova accepts and then gives up", async () => {
    const [isolated] = await lab.list("networks", { name: "isolated" });
    // The hypervisor has never heard of this port, so it cannot let go of it.
    const port = await lab.make("ports", { network_id: isolated.id, device_id: subject.id });
    const attached = { ...args, volumes: [volume.id] };
    await subject.up({ ...attached, networks: [...BASE.networks, { port: port.id }] });
    await assert.rejects(
      subject.up(attached),
      new RegExp(`gave up detaching the port ${port.id}.* event show`),
    );
  });

  it("is purged where deletion is soft, and so gives back its address and its volume", async () => {
    const { id } = subject;
    let state = "there";
    const rule = async (call, forward) => {
      if (/^DELETE .*\/servers\/\*$/.test(call)) {
        state = "kept";
        return [204, undefined] as [number, unknown];
      }
      if (/^POST .*\/action$/.test(call)) state = "purged";
      if (state !== "kept" || !/^GET .*\/servers\/\*$/.test(call)) return undefined;
      const [status, { server }] = await forward();
      return [status, { server: { ...server, status: "SOFT_DELETED" } }] as [number, unknown];
    };
    await behindProxy(rule, () => subject.destroy());
    assert.deepEqual([await lab.server(id), await lab.parts(id)], [undefined, []]);
    assert.equal((await lab.volume(volume.id)).status, "available");
  });

  it("is not gone while Nova, which says DELETED, still holds it", async () => {
    const { id } = await made();
    let looksLeft = Infinity;
    const rule = async (call, forward) => {
      if (/^DELETE .*\/servers\/\*$/.test(call)) {
        looksLeft = 3;
        return [204, undefined] as [number, unknown];
      }
      if (looksLeft === Infinity || !/^GET .*\/servers\/\*$/.test(call)) return undefined;
      if (looksLeft-- <= 0) return lab.removeServer(id).then(() => undefined);
      const [status, { server }] = await forward();
      return [status, { server: { ...server, status: "DELETED" } }] as [number, unknown];
    };
    await behindProxy(rule, () => subject.destroy());
    assert.equal(await lab.server(id), undefined);
  });

  it("is gone where Nova goes on showing it as DELETED", async () => {
    const server = await made();
    const rule = async (call, forward) => {
      if (!/^GET .*\/servers\/\*$/.test(call)) return undefined;
      const reply = await forward();
      return reply[0] === 404 ? [200, { server: { ...server, status: "DELETED" } }] : reply;
    };
    await behindProxy(rule, () => subject.destroy());
    assert.deepEqual([subject.state, await lab.server(server.id)], [undefined, undefined]);
  });
});
