import assert from "node:assert/strict";
import { CliStack } from "../support/cli";
import { Project } from "../support/nova";
import { assertNoTrace } from "../support/wire";

const PROGRAM = `
  const { NovaServer } = require("pulumi-private-cloud");
  const app = new NovaServer("app", {
    image: "base",
    flavor: "tiny",
    networks: [{ network: "private" }],
    floatingIp: { pool: "public" },
  });
  module.exports = { id: app.id, connection: app.connection, password: app.adminPassword };`;

describe("a NovaServer, through the real CLI", () => {
  const lab = new Project();

  it("gets a floating IP and a secret password, shows no change, and leaves nothing", async () => {
    const stack = await CliStack.of({ "index.js": PROGRAM });
    let id;
    try {
      const printed = await stack.up();
      const { connection, password, ...outputs } = await stack.outputs();
      id = outputs.id;
      const [port] = await lab.portsOf(id);
      assert.equal((await lab.floatingIp(connection.host)).port_id, port.id);
      assert.equal((await lab.handed(id)).adminPassword, password);
      assertNoTrace(password, printed + (await stack.exported()));
      await stack.up("--refresh", "--expect-no-changes");
    } finally {
      await stack.destroy();
    }
    assert.deepEqual([await lab.server(id), await lab.parts(id)], [undefined, []]);
  });
});
