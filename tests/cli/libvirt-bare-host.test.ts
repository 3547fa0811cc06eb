import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { CliStack } from "../support/cli";
import { labSetting } from "../support/scratch";
import { imageInfo, virshAt } from "../support/virsh";

const program = (sizeGiB: number) => `
  const { LibvirtNetwork, LibvirtVolume } = require("pulumi-private-cloud");
  exports.path = new LibvirtVolume("data", { sizeGiB: ${sizeGiB} }).path;
  exports.network = new LibvirtNetwork("lan", { mode: "isolated" }).name;`;

describe("a volume and a network through the real CLI", () => {
  it("follow a secret libvirt:uri over SSH, change in place, and leave nothing", async () => {
    const uri = labSetting("LAB_LIBVIRT_SSH_URI");
    const networks = () => virshAt(labSetting("LAB_LIBVIRT_OTHER_URI"), "net-list", "--all", "--name");
    const stack = await CliStack.of({ "index.js": program(1) });
    await stack.pulumi("config", "set", "--secret", "libvirt:uri", uri);
    let made;
    try {
      await stack.up();
      made = await stack.outputs();
      assert.ok((await networks()).includes(made.network));
      stack.write({ "index.js": program(2) });
      assert.match(await stack.up("--refresh"), /1 updated/);
      assert.equal((await imageInfo(made.path))["virtual-size"], 2 * 2 ** 30);
      await stack.exported();
      assert.ok(!stack.transcript.includes(uri));
    } finally {
      await stack.destroy();
    }
    assert.ok(!existsSync(made.path));
    assert.ok(!(await networks()).includes(made.network));
  });
});
