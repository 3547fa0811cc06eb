/** What each entry point loads, since every Pulumi command waits for it. */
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

describe("xmlbuilder2", () => {
  it("is loaded once libvirt's XML is read, and never by the SDK or another provider", () => {
    const script = `
      const loaded = (pattern) => Object.keys(require.cache).some((path) => pattern.test(path));
      const providers = require("./provider");
      for (const name in providers) if (!name.startsWith("libvirt")) providers[name];
      const xmlCode = loaded(/provider.libvirt.xml/);
      require("./sdk");
      const before = loaded(/node_modules.xmlbuilder2/);
      require("./provider/libvirt/xml").parseXml("<domain/>");
      console.log(JSON.stringify({ xmlCode, before, after: loaded(/node_modules.xmlbuilder2/) }));`;
    const output = execFileSync(process.execPath, [WITH_TYPESCRIPT, "--eval", script]);
    assert.deepEqual(JSON.parse(String(output)), { xmlCode: false, before: false, after: true });
  });
});

describe("the Salt entry point", () => {
  it("loads neither @pulumi/command nor a provider", () => {
    const entry = JSON.stringify(require.resolve("../../sdk/salt"));
    const list = `require(${entry}), Object.keys(require.cache).join("\\n")`;
    const loaded = execFileSync(process.execPath, [WITH_TYPESCRIPT, "-p", list], { encoding: "utf8" });
    assert.match(loaded, /sdk\/salt\/cloud-profiles/);
    assert.doesNotMatch(loaded, /@pulumi\/command|\/provider\/lifecycle\//);
  });
});

describe("Bootstrap", () => {
  it("is not loaded with the rest of the package", () => {
    const script = 'require("./sdk"); console.log(Object.keys(require.cache).join())';
    const loaded = execFileSync(process.execPath, [WITH_TYPESCRIPT, "-e", script]).toString();
    assert.ok(loaded.includes("sdk/nova/server") && !loaded.includes("@pulumi/command"));
  });
});
