import assert from "node:assert/strict";
import { CliStack } from "../../support/cli";
import { BASE, Project } from "../../support/nova";
import { uniqueName } from "../../support/scratch";
import { until } from "../../support/wait";

const program = (more = {}) => ({
  "index.js": `const { NovaServer } = require("pulumi-private-cloud");
exports.id = new NovaServer("app", ${JSON.stringify({ ...BASE, ...more })}).id;`,
});

describe("a NovaServer under the real engine", () => {
  const lab = new Project();
  let cli: CliStack;
  before(async () => (cli = await CliStack.of(program(), { env: { OS_REGION_NAME: "Elsewhere" } })));
  after(() => cli.destroy().finally(() => lab.clear()));

  it("stays in the region of clouds.yaml, with one warning that @pulumi/openstack would not", async () => {
    const printed = await cli.up();
    assert.equal(printed.split("Diagnostics:")[1].match(/config set openstack:region RegionOne/g)?.length, 1);
    assert.ok(await lab.server((await cli.outputs()).id));
  });

  it("is kept through a refresh and an update after an operator has rebuilt it", async () => {
    const { id } = await cli.outputs();
    const image = await lab.makeImage(uniqueName("other"));
    await lab.act(id, { rebuild: { imageRef: image.id } });
    await until("it is rebuilt", async () => (await lab.server(id)).status === "ACTIVE");
    await cli.refresh();
    assert.match(await cli.preview("--expect-no-changes"), /image was changed outside Pulumi/);

    cli.write(program({ metadata: { role: "web" } }));
    assert.match(await cli.up("--refresh"), /image was changed outside Pulumi/);
    const server = await lab.server(id);
    assert.deepEqual([server.image.id, server.metadata.role], [image.id, "web"]);
    assert.match(await cli.preview("--refresh", "--expect-no-changes"), /image was changed outside Pulumi/);
  });
});
