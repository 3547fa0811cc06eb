import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { deleteVolume, openPool } from "../../../provider/libvirt/storage";
import { LibvirtVolume } from "../../../sdk";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { connectTo, testOperation } from "../../support/virsh";
import { assertHolds, diskFrom, MIB, newImage } from "./storage";

describe("libvirt storage on a failing host", () => {
  useEmptyCache();
  const own = usePrivateHost();

  it("says that the pool is full, and leaves nothing in it", async () => {
    const [failing, folder] = [await connectTo(own().uri), await own().smallFolder("1M")];
    await assert.rejects(
      diskFrom(failing, folder, "d", await newImage("raw", rawImage(8 * MIB))),
      /No space left on device/,
    );
    const { name } = await openPool(failing, folder, "pool");
    assert.equal(await own().virsh(`pool-refresh ${name}; vol-list ${name}`), "");
  });

  it("finishes an upload across a restart of libvirtd", async () => {
    const image = await newImage("raw", rawImage(8 * MIB));
    let restart;
    const restartOnce = (text) =>
      /^uploaded/.test(text) &&
      (restart ??= own()
        .kill()
        .then(() => own().start()));
    const { path } = await diskFrom(
      await connectTo(own().uri, testOperation(undefined, restartOnce)),
      scratchFolder(),
      "d",
      image,
    );
    assert.ok(restart);
    await restart;
    await assertHolds(path, image);
  });

  it("takes neither a stopped nor an undefined pool for proof that its volumes have gone", async () => {
    const operation = testOperation();
    const [failing, volume] = [await connectTo(own().uri, operation), new Subject(LibvirtVolume)];
    const args = { uri: own().uri, pool: scratchFolder(), sizeGiB: 0.01 };
    await volume.up(args);
    const disk = await diskFrom(failing, scratchFolder(), "d", await newImage());
    await own().virsh("pool-destroy", volume.outputs.pool);
    await assert.rejects(volume.refresh(), /is stopped/);
    await assert.rejects(volume.destroy(), /is stopped/);
    await deleteVolume(failing, disk.path);
    assert.ok(existsSync(disk.backing!.path));
    assert.match(operation.warnings.join(), /Kept the image .* is stopped/);

    await own().virsh("pool-undefine", volume.outputs.pool);
    await assert.rejects(volume.refresh(), /No pool holds/);
    await deleteVolume(failing, disk.path);
    assert.ok(!existsSync(disk.backing!.path));
  });

  it("deletes a disk, and keeps its base image, when another pool cannot be read", async () => {
    const operation = testOperation();
    const failing = await connectTo(own().uri, operation);
    const disk = await diskFrom(failing, scratchFolder(), "d", await newImage());
    const broken = await openPool(failing, scratchFolder(), "pool");
    rmSync(broken.folder!, { recursive: true });
    await deleteVolume(failing, disk.path);
    assert.deepEqual([existsSync(disk.path), existsSync(disk.backing!.path)], [false, true]);
    assert.ok(operation.warnings.join().includes(broken.name));
  });

  it("starts a stopped pool to make a volume, and refuses one that makes no volumes", async () => {
    await own().virsh(
      `pool-define-as idle dir --target ${scratchFolder()}; pool-define-as paths mpath --target /dev/mapper`,
    );
    const volume = new Subject(LibvirtVolume);
    await assert.rejects(
      volume.preview({ uri: own().uri, pool: "paths", sizeGiB: 1 }),
      /pool: .*has type mpath/,
    );
    await volume.up({ uri: own().uri, pool: "idle", sizeGiB: 1 });
    assert.ok(existsSync(volume.id));
  });

  it("defines no pool for a folder that cannot be made", async () => {
    const before = await own().virsh("pool-list", "--all");
    await assert.rejects(
      openPool(await connectTo(own().uri), join(localFile("a file"), "below"), "pool"),
      /pool: the pool cannot be started/,
    );
    assert.equal(await own().virsh("pool-list", "--all"), before);
  });
});
