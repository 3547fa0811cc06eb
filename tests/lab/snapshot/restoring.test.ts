import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  assertSettled,
  definedXml,
  disksIn,
  IDLE,
  liveXml,
  memoryMiBIn,
  nicsIn,
  runOf,
  STOPPED,
  useDomains,
  volumesOf,
} from "../../support/domains";
import { imageInfo, virsh } from "../../support/virsh";
import { readByte, snapshotNames, snapshotOf, writeByte } from "./snapshots";

const system = { name: "system", sizeGiB: 1 / 64 };

describe("restoreSnapshotId", () => {
  const newVm = useDomains();

  describe("on a stopped VM that has changed since", () => {
    const vm = newVm();
    const changed = {
      ...STOPPED,
      memoryMiB: 96,
      disks: [
        { ...system, sizeGiB: 1 / 32 },
        { name: "newer", sizeGiB: 0.01 },
      ],
      nics: [{ network: "default" }],
    };
    let restoring, paths: string[], macs: string[];
    const bytes = () => Promise.all(paths.map(readByte));

    async function assertDefinedAsProgramSays() {
      const domain = await definedXml(vm.id);
      assert.deepEqual(
        [memoryMiBIn(domain), disksIn(domain).map(({ path }) => path), nicsIn(domain).map(({ mac }) => mac)],
        [96, paths, macs],
      );
      assert.equal((await imageInfo(paths[0]))["virtual-size"], 32 * 2 ** 20);
      assert.deepEqual(await snapshotNames(vm.id), ["before"]);
    }

    before(async () => {
      await vm.up({ ...STOPPED, disks: [system] });
      await writeByte(vm.outputs.diskPaths[0], 1);
      restoring = { ...changed, restoreSnapshotId: (await snapshotOf(vm, { name: "before" })).id };
      await vm.up(changed);
      ({ diskPaths: paths, macs } = vm.outputs);
      for (const path of paths) await writeByte(path, 2);
    });

    it("is refused in the preview for a snapshot that the VM lacks, and for a new VM", async () => {
      const refused = (restoreSnapshotId: string, reason: RegExp) =>
        assert.rejects(vm.preview({ ...changed, restoreSnapshotId }), reason);
      await refused("befor", /restoreSnapshotId: .*no such snapshot. Did you mean "before"/);
      await refused(`${crypto.randomUUID()}/before`, /another VM's/);
      await assert.rejects(newVm().preview(restoring), /restoreSnapshotId: a VM that is created/);
      await assert.rejects(vm.preview(restoring, { replace: true }), /restoreSnapshotId: .*replaced/);
    });

    it("is refused where it would take back a volume that leaves the VM", async () => {
      await assert.rejects(
        vm.preview({ ...restoring, disks: changed.disks.slice(1) }),
        /holds .*system\.qcow2, which the VM no longer has/,
      );
    });

    it("says what is discarded, takes that data back, and keeps the program's hardware", async () => {
      assert.match((await vm.preview(restoring)).warnings, /discards .*system\.qcow2\. .*newer\.qcow2 stays/);
      assert.deepEqual(await bytes(), [2, 2]);
      await vm.up(restoring);
      assert.deepEqual(await bytes(), [1, 2]);
      await assertDefinedAsProgramSays();
      await assertSettled(vm, restoring);
    });

    it("restores once, also when its id gives way to its name", async () => {
      await writeByte(paths[0], 3);
      assert.doesNotMatch((await vm.up({ ...restoring, vcpus: 2 })).warnings, /discards/);
      await vm.up({ ...restoring, restoreSnapshotId: "before" });
      await vm.up(changed);
      assert.deepEqual(await bytes(), [3, 2]);
    });

    it("restores again once it was taken out, but not after a run whose result was lost", async () => {
      await vm.loseResult(restoring);
      assert.deepEqual(await bytes(), [1, 2]);
      await writeByte(paths[0], 4);
      await vm.up(restoring);
      assert.deepEqual(await bytes(), [4, 2]);
    });

    it("gets the VM's definition back after a kill that left it the snapshot's", async () => {
      await vm.up(changed);
      await vm.crash(restoring, /^restoring/);
      // libvirt finishes a revert that it was sent, and the kill may have come just before that.
      await virsh("snapshot-revert", vm.id, "before");
      await vm.up(restoring);
      assert.deepEqual(await bytes(), [1, 2]);
      await assertDefinedAsProgramSays();
      await assertSettled(vm, restoring);
    });
  });

  describe("on a running VM", () => {
    const vm = newVm();
    const args = { ...IDLE, disks: [system], seed: "cloud-init", hostname: "one", onSeedChange: "reseed" };
    const reason = async () => virsh("domstate", "--reason", vm.id);
    let snapshot;
    before(() => vm.up(args));
    after(() => vm.destroy());

    it("goes on from the snapshot's memory when the risky change is taken back in the same run", async () => {
      snapshot = await snapshotOf(vm, { name: "running" });
      await vm.up({ ...args, memoryMiB: 96 });
      const restoring = { ...args, restoreSnapshotId: "running" };
      await vm.up(restoring);
      assert.deepEqual([await reason(), memoryMiBIn(await liveXml(vm.id))], ["running (from snapshot)", 64]);
      await assertSettled(vm, restoring);
    });

    it("keeps the seed's old drive for the snapshot, and restarts into the program's hardware", async () => {
      const drive = disksIn(await liveXml(vm.id)).find(({ device }) => device === "cdrom")!.path;
      const changed = { ...args, hostname: "two", memoryMiB: 96 };
      await vm.up(changed);
      assert.ok(existsSync(drive));
      const restoring = { ...changed, restoreSnapshotId: "running" };
      await vm.up(restoring);
      const live = await liveXml(vm.id);
      assert.deepEqual([await reason(), memoryMiBIn(live)], ["running (booted)", 96]);
      assert.ok(disksIn(live).every(({ path }) => path !== drive));
      await assertSettled(vm, restoring);

      await snapshot.destroy();
      assert.equal((await imageInfo(vm.outputs.diskPaths[0])).snapshots, undefined);
      assert.deepEqual(await snapshotNames(vm.id), []);
      await vm.up({ ...changed, running: false });
      assert.ok(!existsSync(drive));
    });

    it("boots from the snapshot of a stopped VM, and drops a managed save", async () => {
      const changed = { ...args, hostname: "two", memoryMiB: 96 };
      await snapshotOf(vm, { name: "off" });
      await vm.up(changed);
      const run = await runOf(vm.id);
      await vm.up({ ...changed, restoreSnapshotId: "off" });
      assert.notEqual(await runOf(vm.id), run);
      await vm.up(changed);
      await virsh("managedsave", vm.id);
      await vm.up({ ...changed, restoreSnapshotId: "off" });
      assert.equal(await reason(), "running (booted)");

      const { id } = vm;
      await vm.destroy();
      assert.deepEqual(await volumesOf(id), []);
    });
  });
});
