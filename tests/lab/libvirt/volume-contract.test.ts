import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { LibvirtVolume } from "../../../sdk";
import { run } from "../../support/child-process";
import { keepsTheContract } from "../../support/contract";
import { imageInfo, otherHost, usePools } from "../../support/virsh";

describe("LibvirtVolume", () => {
  const newPool = usePools();
  let pool;
  before(async () => (pool = await newPool()));

  keepsTheContract(
    LibvirtVolume,
    () => ({
      args: { pool: pool.name, sizeGiB: 1 / 64 },
      update: {
        args: { sizeGiB: 1 / 32 },
        assertApplied: async (id) => assert.equal((await imageInfo(id))["virtual-size"], 32 * 2 ** 20),
        cannotBeUndone: /Volumes only grow/,
        drift: async (id) =>
          run("qemu-img", "resize", "-f", (await imageInfo(id)).format, "--shrink", id, "16M"),
      },
      replacement: { format: "raw" },
      badInput: { args: { sizeGiB: 0 }, path: "sizeGiB" },
      elsewhere: otherHost(),
      uniqueNames: true,
      labelled: false,
      service: {
        idsNamed: (prefix) =>
          pool
            .files()
            .filter((name) => name.startsWith(prefix))
            .map((name) => join(pool.folder, name)),
        remove: (id) => rmSync(id),
      },
    }),
    ["secret", "failure"],
  );
});
