import assert from "node:assert/strict";
import { runOf, useDomains } from "../support/domains";
import { BOOT_TIMEOUT_MS, Guest } from "../support/guest";
import { useEmptyCache } from "../support/images";
import { labSetting } from "../support/scratch";

describe("a VM that has booted", function () {
  this.timeout(2 * BOOT_TIMEOUT_MS);
  useEmptyCache();
  const newVm = useDomains();

  it("keeps a file through a memory change and a disk growth", async () => {
    const vm = newVm();
    const image = labSetting("LAB_GUEST_IMAGE");
    const args = (memoryMiB: number, sizeGiB: number) => ({
      type: "qemu",
      autostart: false,
      memoryMiB,
      waitFor: "ssh",
      disks: [{ image, sizeGiB }],
      nics: [{ network: "default" }],
    });
    const options = { customTimeouts: { create: "14m", update: "14m" } };
    await vm.up(args(512, 1), options);
    const [{ id, outputs }, run, guest] = [vm, await runOf(vm.id), new Guest(vm.id)];
    await guest.waitForCloudInit();
    // Never synced, so it is only there afterwards if the guest was shut down properly.
    await guest.run("echo precious >/root/file");

    const { step, warnings } = await vm.up(args(640, 1.5), options);
    assert.deepEqual([step, vm.id, vm.outputs.macs], ["update", id, outputs.macs]);
    assert.doesNotMatch(warnings, /powered off/);
    assert.notEqual(await runOf(id), run);
    await guest.waitForAgent();
    assert.equal(await guest.read("/root/file"), "precious\n");
    assert.equal(Number(await guest.read("/sys/block/vda/size")) * 512, 1.5 * 2 ** 30);
    assert.ok(Number(/MemTotal: +(\d+)/.exec(await guest.read("/proc/meminfo"))![1]) > 512 * 1024);
    assert.match(await guest.run("ip -o address"), new RegExp(` ${vm.outputs.ipAddress}/`));
  });
});
