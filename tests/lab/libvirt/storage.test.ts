import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { linkSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  createEmpty,
  createWithContent,
  deleteVolume,
  findHostImage,
  openPool,
  readVolume,
  removeOwnVolume,
  writeVolume,
} from "../../../provider/libvirt/storage";
import { withLock } from "../../../provider/libvirt/storage/lock";
import { run } from "../../support/child-process";
import { LibvirtTap } from "../../support/faults/libvirt-tap";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder, withEnv } from "../../support/scratch";
import { connectTo, imageInfo, testOperation, usePools } from "../../support/virsh";
import { assertHolds, diskFrom, MIB, newImage } from "./storage";

describe("libvirt storage", () => {
  useEmptyCache();
  const newPool = usePools(() => own().uri);
  const own = usePrivateHost();
  let host;
  before(async () => (host = await connectTo(own().uri)));

  it("keeps a lock fresh where an empty file takes room, as on ZFS", async () => {
    const pool = await newPool();
    await withLock(host, await openPool(host, pool.name, "pool"), "base", async (lock) => {
      const [name] = pool.files();
      // The first release takes a volume of this name for a lock, until it is 30 s old.
      assert.match(name, /^base\.lock-[0-9a-f]{12}$/);
      const file = join(pool.folder, name);
      await run("fallocate", "--keep-size", "--length=4096", file);
      await assert.rejects(
        own().virsh(`vol-info ${file}; vol-resize ${file} 1`),
        /below existing allocation/,
      );
      utimesSync(file, 0, 0);
      await lock.confirm();
      assert.ok(statSync(file).mtimeMs > 0);
    });
  });

  it("erases both ends of a logical volume, here a file that is called one, and nothing of a file", async () => {
    const folder = await newPool();
    const pool = await openPool(host, folder.name, "pool");
    async function leftBy(type: string, mib: number) {
      const content = Buffer.alloc(mib * 2 ** 20, "x");
      const { ref, path } = await createWithContent(host, { pool, name: "v", format: "raw" }, content);
      const extents = join(scratchFolder(), "extents");
      linkSync(path, extents);
      await removeOwnVolume(host, { ...pool, type }, ref);
      assert.deepEqual(folder.files(), []);
      const left = readFileSync(extents);
      return [left.indexOf("x"), left.lastIndexOf("x"), left.length];
    }
    assert.deepEqual(await leftBy("logical", 9), [4 * 2 ** 20, 5 * 2 ** 20 - 1, 9 * 2 ** 20]);
    assert.deepEqual(await leftBy("logical", 1), [-1, -1, 2 ** 20]);
    assert.deepEqual(await leftBy("dir", 1), [0, 2 ** 20 - 1, 2 ** 20]);
  });

  it("uploads one base image for many overlays made at once, and removes it with the last", async () => {
    const [pool, image] = [await newPool(), await newImage()];
    let uploads = 0;
    const counting = await connectTo(
      own().uri,
      testOperation(undefined, (text) => (uploads += Number(/^uploaded.*100%/.test(text)))),
    );
    const names = ["a", "b", "c", "d", "e", "f"];
    const disks = await Promise.all(
      names.map((name) => diskFrom(counting, pool.name, name, image, { sizeBytes: 8 * MIB })),
    );
    assert.equal(uploads, 1);
    assert.deepEqual(pool.files(), [...names, image.base]);
    for (const file of pool.files()) assert.equal(statSync(join(pool.folder, file)).mode & 0o777, 0o600);
    const info = await imageInfo(disks[0].path);
    assert.deepEqual(
      [info["backing-filename"], info["backing-filename-format"], info["virtual-size"]],
      [join(pool.folder, image.base), "qcow2", 8 * MIB],
    );

    await Promise.all(disks.slice(2).map(({ path }) => deleteVolume(host, path)));
    await assertHolds(disks[0].path, image);
    await Promise.all(disks.map(({ path }) => deleteVolume(host, path)));
    assert.deepEqual(pool.files(), []);
  });

  it("copies between either format in full, grows the copy, and keeps no base image", async () => {
    const pool = await newPool();
    for (const from of ["qcow2", "raw"] as const) {
      const image = await newImage(from);
      const copying = ["qcow2", "raw"].map(async (format) => {
        const { path } = await diskFrom(host, pool.name, `${from}-${format}`, image, {
          format,
          clone: "full",
          sizeBytes: 4 * MIB,
        });
        const info = await imageInfo(path);
        assert.deepEqual(
          [info.format, info["virtual-size"], info["backing-filename"]],
          [format, 4 * MIB, undefined],
        );
        assert.equal(statSync(path).mode & 0o777, 0o600);
        await assertHolds(path, image);
      });
      await Promise.all(copying);
    }
    assert.deepEqual(pool.files(), ["qcow2-qcow2", "qcow2-raw", "raw-qcow2", "raw-raw"]);
  });

  it("copies an ISO image byte for byte", async () => {
    const bytes = rawImage(50 * 2048);
    bytes.write("\x01CD001\x01", 0x8000, "latin1");
    const { path } = await diskFrom(host, (await newPool()).name, "cd", await newImage("raw", bytes), {
      format: "raw",
      clone: "full",
    });
    assert.ok(readFileSync(path).equals(bytes));
  });

  it("streams both ways, and gives zeros no room", async () => {
    const pool = await openPool(host, (await newPool()).name, "pool");
    const bytes = Buffer.concat([
      rawImage(MIB + 3),
      Buffer.alloc(20 * MIB),
      randomBytes(MIB - 3),
      Buffer.alloc(2 * MIB),
    ]);
    const volume = await createWithContent(
      host,
      { pool, name: "v", format: "raw" },
      { path: localFile(bytes), sizeBytes: bytes.length },
    );
    assert.ok(readFileSync(volume.path).equals(bytes));
    assert.ok(statSync(volume.path).blocks * 512 < 4 * MIB);
    await writeVolume(host, volume.ref, Buffer.from("written"), 5);
    bytes.write("written", 5);
    assert.ok((await readVolume(host, volume.ref, 100 * MIB)).equals(bytes));
    assert.ok((await readVolume(host, volume.ref, 12)).equals(bytes.subarray(0, 12)));
  });

  it("overwrites a volume only when told to, and never a file that libvirt has not listed", async () => {
    const { name, folder } = await newPool();
    const volume = {
      pool: await openPool(host, name, "pool"),
      name: "v",
      format: "raw",
      sizeBytes: MIB,
    } as const;
    writeFileSync(join(folder, "v"), "precious");
    await assert.rejects(createEmpty(host, volume), /already exists/);
    await own().virsh("pool-refresh", name);
    await assert.rejects(createEmpty(host, volume), /exists already, and was left as it is/);
    assert.equal(readFileSync(join(folder, "v"), "utf8"), "precious");
    assert.equal(statSync((await createEmpty(host, { ...volume, overwrite: true })).path).size, MIB);
  });

  it("refuses a disk smaller than its image, and an image that changes after it was hashed", async () => {
    const [pool, image] = [await newPool(), await newImage("raw")];
    await assert.rejects(
      diskFrom(host, pool.name, "d", image, { sizeBytes: 1024 }),
      /image: needs a disk of 1.0 MiB/,
    );
    const stale = {
      path: image.path,
      format: "raw",
      sizeBytes: MIB,
      virtualSizeBytes: MIB,
      sha256: "0".repeat(64),
    };
    await assert.rejects(
      diskFrom(host, pool.name, "d", image, { image: stale }),
      /changed while it was being uploaded/,
    );
    assert.deepEqual(pool.files(), []);
  });

  it("keeps a base image that a hand-made overlay in another pool needs", async () => {
    const [pool, other, image] = [await newPool(), await newPool(), await newImage()];
    const disk = await diskFrom(host, pool.name, "d", image);
    const byHand = join(other.folder, "by-hand");
    await run("qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", disk.backing!.path, byHand);
    await deleteVolume(host, disk.path);
    await assertHolds(byHand, image);
    await deleteVolume(host, byHand);
    await deleteVolume(host, disk.path);
    assert.deepEqual(pool.files(), []);
  });

  it("does not replace a base image in use that something has written to", async () => {
    const [pool, image] = [await newPool(), await newImage("raw")];
    const { backing } = await diskFrom(host, pool.name, "a", image);
    writeFileSync(backing!.path, "more", { flag: "a" });
    await assert.rejects(diskFrom(host, pool.name, "b", image), /something has written to it/);
    assert.deepEqual(pool.files(), ["a", image.base]);
  });

  it("makes disks from a volume on the host, never deletes it, and refuses one with a backing file", async () => {
    const [pool, image] = [await newPool(), await newImage()];
    writeFileSync(join(pool.folder, "golden"), readFileSync(image.path));
    const golden = await findHostImage(host, `volume:${pool.name}/golden`, "image");
    const disks = await Promise.all(
      ["overlay", "full"].map((clone) => diskFrom(host, pool.name, clone, image, { image: golden, clone })),
    );
    for (const { path } of disks) await assertHolds(path, image);
    await assert.rejects(
      findHostImage(host, `volume:${disks[0].path}`, "image"),
      /image: .*names a backing or data file/,
    );
    await assert.rejects(findHostImage(host, `volume:${pool.name}/none`, "image"), /image: .*has no volume/);
    for (const { path } of disks) await deleteVolume(host, path);
    assert.deepEqual(pool.files(), ["golden"]);
  });

  it("leaves nothing when an upload is aborted, and the connection goes on working", async () => {
    const [pool, image] = [await newPool(), await newImage("raw")];
    const deadline = new AbortController();
    const operation = testOperation(
      deadline.signal,
      (text) => /^uploaded/.test(text) && deadline.abort(new Error("too late")),
    );
    await assert.rejects(diskFrom(await connectTo(own().uri, operation), pool.name, "d", image), /too late/);
    assert.deepEqual(pool.files(), []);
    await assertHolds((await diskFrom(host, pool.name, "d", image)).path, image);
  });

  it("ends with one whole overlay whichever reply is lost, and then with nothing", async () => {
    const [pool, image, tap] = [
      await newPool(),
      await newImage("raw"),
      await withEnv({ LIBVIRT_DEFAULT_URI: own().uri }, LibvirtTap.start),
    ];
    const tapped = await connectTo(tap.env.LIBVIRT_DEFAULT_URI);
    const life = async () => {
      const { path } = await diskFrom(tapped, pool.name, "d", image);
      assert.deepEqual(pool.files(), ["d", image.base]);
      assert.ok(readFileSync(join(pool.folder, image.base)).equals(readFileSync(image.path)));
      await deleteVolume(tapped, path);
      assert.deepEqual(pool.files(), []);
    };
    try {
      await life();
      const changing = tap.calls.filter((call) => / (93|94|208|260)\b/.test(call));
      assert.ok(changing.length >= 8);
      for (const call of changing) {
        void tap.arm(call, "a connection lost after the service acted");
        await life();
        assert.ok(tap.fired, call);
      }
    } finally {
      tap.close();
    }
  });
});
