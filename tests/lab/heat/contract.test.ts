import assert from "node:assert/strict";
import { HeatRemoteStack } from "../../../sdk/heat/remote-stack";
import { keepsTheContract } from "../../support/contract";
import { ECHO, hot, LabStack, listStacks, REGIONS, testResource } from "./heat";

async function located(id: string) {
  const home = new LabStack(id);
  return (await home.summary()) ? home : new LabStack(id, { region: "RegionTwo" });
}

keepsTheContract(HeatRemoteStack, () => ({
  args: { template: ECHO },
  update: {
    args: { parameters: { word: "changed" }, tags: ["blue"] },
    async assertApplied(id) {
      const stack = await (await located(id)).show();
      assert.equal(stack.parameters.word, "changed");
      assert.ok(stack.tags.includes("blue"));
    },
    drift: async (id) => (await located(id)).patch({ parameters: { word: "drifted" } }),
  },
  replacement: { context: { regionName: "RegionTwo" } },
  badInput: { args: { tags: ["a,b"] }, path: "tags[0]" },
  secret: (word) => ({ parameters: { word } }),
  failure: {
    args: { template: hot({ resources: { broken: testResource({ fail: true }) } }) },
    reason: /Test Resource failed broken/,
  },
  elsewhere: { args: { cloud: "lab-other" }, env: { OS_CLOUD: "lab-other" } },
  uniqueNames: true,
  service: {
    async idsNamed(prefix) {
      const stacks = await Promise.all(REGIONS.map((region) => listStacks("", { region })));
      return stacks.flat().flatMap(({ id, stack_name }) => (stack_name.startsWith(prefix) ? [id] : []));
    },
    remove: async (id) => (await located(id)).remove(),
  },
}));
