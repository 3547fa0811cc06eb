import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { BASE, Project } from "../../support/nova";
import { uniqueName } from "../../support/scratch";
import { until } from "../../support/wait";

describe("a NovaServer with files, and a floating IP on a port that the program gives", () => {
  const lab = new Project();
  const server = lab.subject();
  let args, ports;
  after(() => lab.clear());

  before(async () => {
    const [{ id: network_id }] = await lab.list("networks", { name: "private" });
    ports = [await lab.make("ports", { network_id }), await lab.make("ports", { network_id })];
    lab.later(() => server.destroy());
    args = {
      ...BASE,
      availabilityZone: "nova",
      networks: [{ port: ports[0].id }],
      floatingIp: { pool: "public" },
      files: [{ path: "/etc/motd", content: "hello" }],
    };
    await server.up(args);
  });

  it("gets its files on a config drive", async () => {
    assert.equal((await lab.server(server.id)).config_drive, "True");
    assert.deepEqual((await lab.handed(server.id)).files, { "/etc/motd": "hello" });
  });

  it("is kept, with warnings, after an operator has rebuilt it and moved it to another zone", async () => {
    const image = await lab.makeImage(uniqueName("other"));
    await lab.act(server.id, { rebuild: { imageRef: image.id } });
    await until("it is rebuilt", async () => (await lab.server(server.id)).status === "ACTIVE");
    // The lab has one compute host.
    const inOtherZone = async (call: string, forward) => {
      if (call !== "GET /v2.1/servers/*") return undefined;
      const [status, { server }] = await forward();
      return [status, { server: { ...server, "OS-EXT-AZ:availability_zone": "south" } }] as never;
    };
    assert.equal(await behindProxy(inOtherZone, () => server.refresh()), "changed");
    const { step, warnings } = await server.up(args);
    assert.equal(step, "same");
    assert.match(warnings, /availabilityZone was changed outside Pulumi, to "south".*destroy the root disk/);
    assert.match(warnings, /image was changed outside Pulumi/);
  });

  it("takes the address along to another port", async () => {
    const { id, outputs } = server;
    await server.up({ ...args, networks: [{ port: ports[1].id }] });
    assert.deepEqual(
      [server.id, (await lab.floatingIp(outputs.floatingIpAddress)).port_id],
      [id, ports[1].id],
    );
  });

  it("releases the address when it is deleted, and leaves the port", async () => {
    const address = server.outputs.floatingIpAddress;
    await server.destroy();
    assert.equal(await lab.floatingIp(address), undefined);
    assert.equal((await lab.port(ports[1].id)).device_id, "");
  });
});
