import assert from "node:assert/strict";
import { join } from "node:path";
import { execFileSync, WITH_TYPESCRIPT } from "../../support/child-process";

const ROOT = join(__dirname, "../../..");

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
    const output = execFileSync(process.execPath, [WITH_TYPESCRIPT, "--eval", script], { cwd: ROOT });
    assert.deepEqual(JSON.parse(String(output)), { xmlCode: false, before: false, after: true });
  });
});
