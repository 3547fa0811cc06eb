import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { useCloudInit } from "../lab/seed/readers";
import { execFileSync } from "../support/child-process";
import { CliStack } from "../support/cli";
import { labSetting } from "../support/scratch";

describe("examples/salt-minion", () => {
  const { readImage } = useCloudInit();
  let stack: CliStack;
  after(() => stack?.destroy());

  it("gives the master the public half of the minion's key, and keeps the private half secret", async () => {
    stack = await CliStack.example("salt-minion");
    await stack.up("--config", `image=${labSetting("LAB_TINY_IMAGE")}`, "--config", "running=false");
    const exported = await stack.exported();
    const vms = JSON.parse(exported).deployment.resources;

    const filesOf = async (name: string) => {
      const { id } = vms.find(({ urn }) => urn.endsWith(`::${name}`));
      const drive = /\/\S+\.iso/.exec(execFileSync("virsh", ["domblklist", id], { encoding: "utf8" }))![0];
      assert.equal(statSync(drive).mode & 0o777, 0o600);
      const { config } = await readImage(readFileSync(drive));
      return Object.fromEntries(config.write_files.map(({ path, content }) => [path, content]));
    };
    const [minion, master] = [await filesOf("web"), await filesOf("master")];
    assert.match(minion["/etc/salt/pki/minion/minion.pub"], /BEGIN PUBLIC KEY/);
    assert.deepEqual(master, {
      "/etc/salt/pki/master/minions/web.example.org": minion["/etc/salt/pki/minion/minion.pub"],
    });
    assert.doesNotMatch(exported + stack.transcript, /PRIVATE KEY/);
  });
});
