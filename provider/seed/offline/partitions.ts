/** Finds what a raw disk holds, whether it has a GPT, an MBR or no partitions. */

import { stat } from "node:fs/promises";
import { z } from "zod";
import { tryRun } from "./tools";

export interface Partition {
  /** For messages, such as "partition 2". */
  name: string;
  offset: number;
  sizeBytes: number;
  /** blkid's name for the content, such as `ext4` or `LVM2_member`. */
  type: string;
}

const sfdiskOutput = z.object({
  partitiontable: z.object({
    sectorsize: z.number().default(512),
    partitions: z.array(z.object({ node: z.string(), start: z.number(), size: z.number() })).default([]),
  }),
});

async function regionsOf(disk: string, signal: AbortSignal): Promise<Omit<Partition, "type">[]> {
  const { status, stdout } = await tryRun("sfdisk", ["--json", disk], signal);
  // On a disk that was grown, sfdisk prints its warnings ahead of the JSON.
  const json = stdout.toString().replace(/^[^{]*/, "");
  const table = status === 0 ? sfdiskOutput.parse(JSON.parse(json)).partitiontable : undefined;
  if (!table?.partitions.length)
    return [{ name: "the whole disk", offset: 0, sizeBytes: (await stat(disk)).size }];
  return table.partitions.map(({ node, start, size }) => ({
    name: `partition ${/\d+$/.exec(node)?.[0]}`,
    offset: start * table.sectorsize,
    sizeBytes: size * table.sectorsize,
  }));
}

/** The partitions whose content is recognized. */
export async function partitionsOf(disk: string, signal: AbortSignal): Promise<Partition[]> {
  const partitions: Partition[] = [];
  for (const region of await regionsOf(disk, signal)) {
    const where = ["--offset", String(region.offset), "--size", String(region.sizeBytes)];
    const { stdout } = await tryRun(
      "blkid",
      ["--probe", ...where, "--match-tag=TYPE", "--output=value", disk],
      signal,
    );
    const type = stdout.toString().trim();
    if (type) partitions.push({ ...region, type });
  }
  return partitions;
}
