import assert from "node:assert/strict";
import { CliStack } from "../support/cli";
import { Guest } from "../support/guest";
import { labSetting } from "../support/scratch";

describe("a snapshot of a guest, with the real engine", function () {
  this.timeout(900_000);
  const args = {
    type: "qemu",
    memoryMiB: 192,
    disks: [{ image: labSetting("LAB_TINY_IMAGE") }],
    nics: [{ network: "default" }],
    waitFor: "address",
  };
  let stack: CliStack;
  before(async () => (stack = await CliStack.of({})));
  after(() => stack.destroy());

  function declare(more = {}, snapshot = 'new LibvirtDomainSnapshot("before", { domain: vm })') {
    stack.write({
      "index.js": `const { LibvirtDomain, LibvirtDomainSnapshot } = require("pulumi-private-cloud");
        const vm = new LibvirtDomain("vm", ${JSON.stringify({ ...args, ...more })});
        module.exports = { vm: vm.id, address: vm.ipAddress, snapshot: ${snapshot}?.id };`,
    });
  }

  it("is refused in the preview that would also create a VM with a raw disk, or with UEFI", async () => {
    declare({ disks: [{ sizeGiB: 1, format: "raw" }] });
    assert.match(await stack.failing("preview"), /LibvirtDomainSnapshot before: .*disks\[0\] is raw/);
    declare({ firmware: "efi" });
    assert.match(await stack.failing("preview"), /will be running with UEFI/);
  });

  it("takes the guest's disk and memory back, and the guest is ready at its address", async () => {
    declare({}, "undefined");
    await stack.up();
    const guest = new Guest((await stack.outputs()).vm);
    await guest.waitForAgent();
    const write = (word: string) => guest.run(`echo ${word} >/on-disk; echo ${word} >/run/in-memory; sync`);
    await write("before");
    declare();
    await stack.up();
    const { snapshot, address } = await stack.outputs();
    await write("after");

    declare({ restoreSnapshotId: snapshot });
    assert.match(await stack.preview(), /discards what was written[^]*1 to update\n/);
    await stack.up();
    await guest.waitForAgent();
    assert.equal(
      await guest.run("echo 3 >/proc/sys/vm/drop_caches; cat /on-disk /run/in-memory"),
      "before\nbefore",
    );
    assert.equal((await stack.outputs()).address, address);
    await stack.preview("--refresh", "--expect-no-changes");
  });
});
