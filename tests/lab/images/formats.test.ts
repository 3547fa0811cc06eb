import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { peekImage } from "../../../provider/images";
import { execFileSync } from "../../support/child-process";
import { localFile, useEmptyCache } from "../../support/images";
import { scratchFolder } from "../../support/scratch";
import { fetched, operation } from "../../process/images/fetching";

describe("images that qemu-img makes", () => {
  useEmptyCache();

  function made(format: string, options?: string) {
    const cwd = scratchFolder();
    const create = (...args: string[]) =>
      execFileSync("qemu-img", ["create", "-q", "-f", format, ...args, "64M"], { cwd });
    create("base");
    create(...(options ? ["-o", options] : []), "disk");
    return join(cwd, "disk");
  }

  const whole: [ours: string, qemu: string, options?: string][] = [
    ["qcow2", "qcow2"],
    ["qcow2", "qcow2", "compat=0.10"],
    ["raw", "raw"],
    ["vmdk", "vmdk"],
    ["vmdk", "vmdk", "subformat=streamOptimized"],
    ["vhd", "vpc", "force_size=on"],
    ["vdi", "vdi"],
  ];
  for (const [ours, qemu, options] of whole) {
    it(`have their format and virtual size read: ${qemu} ${options ?? ""}`, async () => {
      const { format, virtualSizeBytes } = await peekImage({ location: made(qemu, options) }, operation());
      assert.deepEqual([format, virtualSizeBytes], [ours, 64 * 2 ** 20]);
    });
  }

  it("show their virtual size through compression", async () => {
    const location = localFile(gzipSync(readFileSync(made("qcow2"))));
    assert.equal((await peekImage({ location }, operation())).virtualSizeBytes, 64 * 2 ** 20);
  });

  const partial = [
    ["qcow2", "backing_file=base,backing_fmt=qcow2"],
    ["qcow2", "data_file=data"],
    ["qcow", "backing_file=base,backing_fmt=qcow"],
    ["qed", "backing_file=base,backing_fmt=qed"],
    ["vmdk", "backing_file=base,backing_fmt=vmdk"],
    ["vmdk", "subformat=monolithicFlat"],
  ];
  for (const [format, options] of partial) {
    it(`are refused when they name another file, compressed or not: ${format} ${options}`, async () => {
      const path = made(format, options);
      await assert.rejects(peekImage({ location: path }, operation()), /backing (or data )?file/);
      for (const location of [path, localFile(gzipSync(readFileSync(path)))]) {
        await assert.rejects(fetched({ location }), /backing (or data )?file/);
      }
    });
  }
});
