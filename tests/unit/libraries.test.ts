import assert from "node:assert/strict";
import { execFileSync, WITH_TYPESCRIPT } from "../support/child-process";

describe("the providers", () => {
  it("load without the libraries that only talking to a service needs", () => {
    const script = `
      Object.values(require(${JSON.stringify(require.resolve("../../provider"))}));
      console.log(Object.keys(require.cache).join("\\n"));`;
    const loaded = execFileSync(process.execPath, [WITH_TYPESCRIPT, "--eval", script], {
      encoding: "utf8",
    });
    assert.match(loaded, /provider\/libvirt\/xml\.ts/);
    assert.equal(/node_modules\/(axios|whatwg-encoding|xmlbuilder2|yaml)\//.exec(loaded)?.[1], undefined);
  });
});
