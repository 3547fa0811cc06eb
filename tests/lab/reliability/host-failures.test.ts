import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LibvirtDomain } from "../../../sdk";
import { assertSettled, STOPPED } from "../../support/domains";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder } from "../../support/scratch";
import { Subject } from "../../support/subject";

const MIB = 2 ** 20;

describe("a VM on a host that fails", () => {
  const host = usePrivateHost();
  useEmptyCache();
  const vms = async () => (await host().virsh("list", "--all", "--uuid")).split(/\s+/).filter(Boolean);
  const disk = (name: string, sizeMiB: number) => ({
    name,
    image: localFile(rawImage(sizeMiB * MIB)),
    clone: "full",
    format: "raw",
  });

  it("is whole after libvirtd is killed and restarted in its create, and in its update", async () => {
    const [vm, pool] = [new Subject(LibvirtDomain), scratchFolder()];
    const first = { ...STOPPED, uri: host().uri, pool, disks: [disk("system", 4)] };
    const second = { ...first, memoryMiB: 96, disks: [...first.disks, disk("data", 4)] };
    for (const [args, moment] of [
      [first, /^made VM/],
      [second, /^uploaded/],
    ] as const) {
      let restart: Promise<void> | undefined;
      vm.onMessage = (message) => void (moment.test(message) && (restart ??= host().restart()));
      await vm.up(args).catch((error) => assert.match(error.message, /libvirt/));
      assert.ok(restart, "the operation ended before the restart");
      await restart;
      await vm.up(args);
      assert.deepEqual(await vms(), [vm.id]);
      assert.equal(readdirSync(pool).length, args.disks.length);
      for (const [index, { name, image }] of args.disks.entries()) {
        assert.ok(readFileSync(vm.outputs.diskPaths[index]).equals(readFileSync(image)), `${name} differs`);
      }
      await assertSettled(vm, args);
    }
    await vm.destroy();
    assert.deepEqual([await vms(), readdirSync(pool)], [[], []]);
  });

  it("leaves nothing of a create that fills the pool, and keeps its disk through an update that does", async () => {
    const [vm, pool] = [new Subject(LibvirtDomain), await host().smallFolder("4M")];
    const seenByDaemon = host().asDaemonSees(pool);
    const [small, large] = [disk("system", 1), disk("data", 8)];
    const withDisks = (...disks) => ({ ...STOPPED, uri: host().uri, pool, disks });

    await assert.rejects(vm.up(withDisks(small, large)), /No space left on device/);
    assert.deepEqual([vm.state, await vms(), readdirSync(seenByDaemon)], [undefined, [], []]);

    await vm.up(withDisks(small));
    const [{ id }, files] = [vm, readdirSync(seenByDaemon)];
    await assert.rejects(vm.up(withDisks(small, large)), /No space left on device/);
    assert.deepEqual([vm.id, await vms(), readdirSync(seenByDaemon)], [id, [id], files]);
    assert.ok(readFileSync(join(seenByDaemon, files[0])).equals(readFileSync(small.image)));

    await vm.up(withDisks(small, disk("data", 1)));
    assert.deepEqual([await vms(), readdirSync(seenByDaemon).length], [[id], 2]);
    await vm.destroy();
    assert.deepEqual([await vms(), readdirSync(seenByDaemon)], [[], []]);
  });
});
