/** What a LibvirtVolume's inputs mean. Nothing here talks to a host. */
import { posix } from "node:path";
import { z } from "zod";
import { formatBytes } from "../../images/size";
import { hostShape } from "../host";
import { objectName } from "../names";
import { bytesOfGiB, isSamePool, type Volume } from "../storage";
import { isXmlText } from "../xml";

export const schema = z.strictObject({
  ...hostShape,
  name: objectName
    .refine(
      (name) => !name.startsWith("pulumi-base-"),
      'must not start with "pulumi-base-", which marks shared images.',
    )
    .optional(),
  pool: z.string().min(1).refine(isXmlText, "must hold no control character.").optional(),
  sizeGiB: z
    .number()
    .positive()
    .max(2 ** 20),
  format: z.enum(["qcow2", "raw"]).optional(),
});

export type Inputs = z.infer<typeof schema>;

export interface Outputs {
  name: string;
  pool: string;
  path: string;
  format: string;
  sizeBytes: number;
}

/** Both ways to name the pool of a volume. */
export function poolSpellings({ pool, path }: Partial<Outputs>): string[] {
  return [pool, path && posix.dirname(path)].filter((spelling) => spelling !== undefined);
}

export function isItsPool(reference: string, outputs: Partial<Outputs>): boolean {
  return poolSpellings(outputs).some((spelling) => isSamePool(spelling, reference));
}

export function shrinkProblem(sizeGiB: number, presentBytes: number): string | undefined {
  if (bytesOfGiB(sizeGiB) >= presentBytes) return undefined;
  return (
    `${sizeGiB} is smaller than the volume's ${formatBytes(presentBytes)}. Volumes only grow: set it to ` +
    `${presentBytes / 2 ** 30} or more, or change the name to get a new, empty volume.`
  );
}

const CLUSTER = 64 * 1024;

/** Whether a volume is as `qemu-img create` or `truncate` left it, so that taking it over can lose nothing. */
export function isBlank({ format, fileBytes, capacityBytes, allocatedBytes, backing }: Volume): boolean {
  if (format !== "qcow2") return format === "raw" && allocatedBytes < 4096;
  // A header, two clusters of reference counts, and eight bytes of table for every 512 MiB.
  const tableClusters = Math.ceil(capacityBytes / 2 ** 26 / CLUSTER);
  return backing === undefined && fileBytes <= (3 + tableClusters) * CLUSTER;
}
