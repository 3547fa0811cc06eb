import assert from "node:assert/strict";
import { spawnSync, WITH_TYPESCRIPT } from "../support/child-process";

describe("a program with a Bootstrap", () => {
  // In a process of its own, since a program that fails leaves Pulumi's runtime unfit for another.
  it("stops a preview for a bad input before the machine exists", () => {
    const program = `
      const { Bootstrap } = require("./sdk/bootstrap");
      const { registrationsOf, unknown } = require("./tests/support/program");
      const args = { connection: unknown(), scirpt: "true" };
      registrationsOf(() => new Promise(() => new Bootstrap("app", args))).catch(console.error);`;
    const { stderr } = spawnSync(process.execPath, [WITH_TYPESCRIPT, "-e", program], {
      encoding: "utf8",
    });
    assert.match(stderr, /scirpt: .*Did you mean "script"/);
  });
});
