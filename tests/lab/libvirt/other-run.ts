/** Another run beside the tests in storage-sharing.test.ts: `URI, churn | die, POOL, NAME, RAW_IMAGE`. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createFromImage, deleteVolume, openPool } from "../../../provider/libvirt/storage";
import { digestOf } from "../../support/images";
import { connectTo, testOperation } from "../../support/virsh";

async function run(uri: string, behaviour: string, poolName: string, name: string, path: string) {
  const dieInUpload = (text) =>
    behaviour === "die" && /^uploaded/.test(text) && process.kill(process.pid, "SIGKILL");
  const host = await connectTo(uri, testOperation(undefined, dieInUpload));
  const pool = await openPool(host, poolName, "pool");
  const bytes = readFileSync(path);
  const [sizeBytes, sha256] = [bytes.length, digestOf(bytes)];
  const image = {
    path,
    format: "raw",
    sizeBytes,
    virtualSizeBytes: sizeBytes,
    sha256,
    publishedSha256: sha256,
  } as const;
  for (let round = 0; round < 6; round++) {
    const disk = await createFromImage(host, {
      pool,
      name,
      format: "qcow2",
      clone: "overlay",
      image,
      field: "image",
    });
    assert.ok(readFileSync(disk.backing!.path).equals(bytes));
    await deleteVolume(host, disk.path);
  }
}

void run(...(process.argv.slice(2) as Parameters<typeof run>));
