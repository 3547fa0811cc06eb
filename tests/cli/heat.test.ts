import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LabStack, REGIONS } from "../lab/heat/heat";
import { CliStack } from "../support/cli";
import { assertNoTrace } from "../support/wire";

describe("examples/two-regions", () => {
  let cli: CliStack;
  let stacks: LabStack[];
  before(async () => (cli = await CliStack.example("two-regions")));
  after(() => Promise.all(stacks?.map((stack) => stack.remove()) ?? []));

  it("puts a stack in each region, and passes a secret output from one to the other", async () => {
    await cli.pulumi("up", "--yes");
    const printed = cli.transcript;
    const { stackIds, standbyConfig, snapshotId } = await cli.outputs();
    stacks = [stackIds.primary, stackIds.standby].map(
      (id, index) => new LabStack(id, { region: REGIONS[index] }),
    );
    const token = await stacks[0].output("token");
    assert.equal(standbyConfig, `role = standby\njoin_token = ${token}\n`);
    assert.equal(await new LabStack(stackIds.standby).summary(), undefined);
    assert.deepEqual(
      (await stacks[1].snapshots()).map(({ id }) => id),
      [snapshotId],
    );
    assertNoTrace(token, printed + (await cli.exported()));
  });

  it("shows no change after a refresh", () => cli.preview("--refresh", "--expect-no-changes"));

  it("warns on the stack's row of what an edited template replaces, and keeps the snapshot", async () => {
    const template = readFileSync(join(cli.folder, "heat/site.yaml"), "utf8");
    cli.write({ "heat/site.yaml": template.replace("length: 24", "length: 32") });
    const printed = await cli.preview();
    assert.match(
      printed,
      /HeatRemoteStack \(primary\):\s+warning: .*will be replaced: token \(OS::Heat::RandomString\)/,
    );
    assert.match(printed, /2 to update\s+2 unchanged/);
  });

  it("destroys both", async () => {
    await cli.destroy();
    assert.deepEqual(await Promise.all(stacks.map((stack) => stack.summary())), [undefined, undefined]);
  });
});
