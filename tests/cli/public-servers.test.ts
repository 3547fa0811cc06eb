import assert from "node:assert/strict";
import { CliStack } from "../support/cli";
import { localFile, rawImage } from "../support/images";
import { Project } from "../support/nova";
import { assertNoTrace } from "../support/wire";

describe("the public-servers example", () => {
  const lab = new Project();

  it("gives each server the image, a floating IP and a secret password, and leaves nothing", async () => {
    const stack = await CliStack.example("public-servers");
    await stack.pulumi("config", "set", "image", localFile(rawImage()));
    const ids: string[] = [];
    try {
      const printed = await stack.up();
      const { system, blue, green } = await stack.resources();
      const { addresses, passwords } = await stack.outputs();
      const exported = await stack.exported();
      ids.push(blue.id, green.id);
      for (const [index, id] of ids.entries()) {
        const [port] = await lab.portsOf(id);
        assert.equal((await lab.server(id)).image.id, system.id);
        assert.equal((await lab.floatingIp(addresses[index])).port_id, port.id);
        assert.equal((await lab.handed(id)).adminPassword, passwords[index]);
        assertNoTrace(passwords[index], printed + exported);
      }
      await stack.up("--refresh", "--expect-no-changes");
    } finally {
      await stack.destroy();
    }
    for (const id of ids) assert.deepEqual([await lab.server(id), await lab.parts(id)], [undefined, []]);
  });
});
