import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import providers from "../../provider";
import { STATE_FORMAT } from "../../provider/lifecycle/state";
import { fixtureOf, stackFor } from "../support/old-state";

describe("a stack that an earlier release wrote", () => {
  for (let format = 1; format <= STATE_FORMAT; format++) {
    it(`previews with no change, in format ${format}`, async () => {
      const stack = await stackFor(format);
      await stack.pulumi("stack", "import", "--file", fixtureOf(format, "json"));
      const printed = await stack.preview("--expect-no-changes", "--diff");
      assert.match(printed, /Resources:\s+\d+ unchanged\s*$/);
      assert.doesNotMatch(printed, /will be (repaired|replaced)/);
    });
  }

  it("has every resource, in the newest format", () => {
    const { resources } = JSON.parse(readFileSync(fixtureOf(STATE_FORMAT, "json"), "utf8")).deployment;
    const current = resources.filter(({ outputs }) => outputs?.__state?.format === STATE_FORMAT);
    const names = current.map(({ outputs }) => /\.(\w+);$/.exec(outputs.__provider)![1]);
    assert.deepEqual(names.sort(), Object.keys(providers).sort());
  });
});
