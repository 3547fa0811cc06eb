import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deleteVolume } from "../../../provider/libvirt/storage";
import { LibvirtVolume } from "../../../sdk";
import { exitOf, WITH_TYPESCRIPT } from "../../support/child-process";
import { rawImage, useEmptyCache } from "../../support/images";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { connectTo, testOperation, usePools } from "../../support/virsh";
import { assertHolds, diskFrom, MIB, newImage } from "./storage";

describe("libvirt storage", () => {
  useEmptyCache();
  const newPool = usePools(() => own().uri);
  const own = usePrivateHost();
  let host;
  before(async () => (host = await connectTo(own().uri)));

  describe("between runs", () => {
    const otherRun = (...args: string[]) =>
      spawn(process.execPath, [WITH_TYPESCRIPT, join(__dirname, "other-run.ts"), own().uri, ...args], {
        stdio: ["ignore", "pipe", "inherit"],
      });

    it("never removes a base image during another run's create", async () => {
      const [pool, image] = [await newPool(), await newImage("raw")];
      const runs = ["x", "y"].map((name) => otherRun("churn", pool.name, name, image.path));
      const ends = await Promise.all(runs.map((run) => exitOf(run)));
      assert.deepEqual(
        ends.map(({ status }) => status),
        [0, 0],
      );
      assert.deepEqual(pool.files(), []);
    });

    it("waits for a run that is uploading, and starts over once that run has died", async () => {
      const [pool, image] = [await newPool(), await newImage("raw", rawImage(4 * MIB))];
      const { signal } = await exitOf(otherRun("die", pool.name, "x", image.path));
      assert.equal(signal, "SIGKILL");
      const [base, lock] = pool.files().map((name) => join(pool.folder, name));
      assert.ok(statSync(base).size < 4 * MIB);

      await deleteVolume(host, join(pool.folder, "x"));
      assert.ok(existsSync(base), "a base image was removed while its lock was fresh");
      const age = (text) => /waiting for another run/.test(text) && utimesSync(lock, 0, 0);
      const { path } = await diskFrom(
        await connectTo(own().uri, testOperation(undefined, age)),
        pool.name,
        "d",
        image,
      );
      await assertHolds(path, image);
      assert.deepEqual(pool.files(), ["d", image.base]);
    });

    it("removes what a dead run left with the next delete", async () => {
      const pool = await newPool();
      const base = `pulumi-base-${"a".repeat(64)}.raw`;
      for (const name of [base, `${base}.lock-0123`, "pulumi-base-of-someone-else"]) {
        writeFileSync(join(pool.folder, name), "");
        utimesSync(join(pool.folder, name), 0, 0);
      }
      await deleteVolume(host, join(pool.folder, "none"));
      assert.deepEqual(pool.files(), ["pulumi-base-of-someone-else"]);
    });
  });

  it("defines one lasting pool for a new folder, not in the preview, and keeps odd names as text", async () => {
    const odd = `<a> &amp; "é" it's`;
    const folder = join(scratchFolder(), "new", odd);
    const volumes = [0, 1, 2].map(() => new Subject(LibvirtVolume));
    const argsOf = (index) => ({ uri: own().uri, pool: folder, name: odd + index, sizeGiB: 0.01 });
    await volumes[0].preview(argsOf(0));
    assert.ok(!existsSync(folder));
    await Promise.all(volumes.map((volume, index) => volume.up(argsOf(index))));
    assert.equal(new Set(volumes.map(({ outputs }) => outputs.pool)).size, 1);
    assert.deepEqual(readdirSync(folder).sort(), [`${odd}0`, `${odd}1`, `${odd}2`]);
    assert.match(
      await own().virsh("pool-info", volumes[0].outputs.pool),
      /Persistent: +yes\nAutostart: +yes/,
    );
    assert.equal(await volumes[0].refresh(), "same");
  });
});
