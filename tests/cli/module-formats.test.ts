import assert from "node:assert/strict";
import { CliStack } from "../support/cli";
import { must } from "../support/openstack";

describe("an ES module program", () => {
  it("imports every entry point by name, and makes and destroys a stack", async () => {
    const stack = await CliStack.of({
      "package.json": '{ "type": "module", "main": "index.js" }',
      "index.js": `
        import { HeatRemoteStack } from "pulumi-private-cloud";
        import { Bootstrap } from "pulumi-private-cloud/bootstrap";
        import { readControlPillar } from "pulumi-private-cloud/salt";
        export const { id } = new HeatRemoteStack("esm", { template: "heat_template_version: 2021-04-16" });
        export const kinds = [typeof Bootstrap, typeof readControlPillar];`,
    });
    await stack.up();
    const { id, kinds } = await stack.outputs();
    const held = async () => (await must("orchestration", "GET", `/stacks?id=${id}`)).stacks.length;
    assert.deepEqual([kinds, await held()], [["function", "function"], 1]);
    await stack.destroy();
    assert.equal(await held(), 0);
  });
});
