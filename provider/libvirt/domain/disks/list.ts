/** What the entries of `disks` mean, once defaults are filled in. */
import { createHmac } from "node:crypto";
import { canonical, isUrl, sameSource } from "../../../images";
import { InputError } from "../../../lifecycle/errors";
import { bytesOfGiB, DEFAULT_POOL, diskTypeOf, holdsFiles, isRoundedUp, type Pool } from "../../storage";
import type { Disk, Inputs } from "../fields";

export { DEFAULT_POOL };

export interface NamedDisk extends Disk {
  name: string;
  /** Its position in `disks`. */
  index: number;
  pool: string;
  /** The input that named the pool, for errors. */
  poolField: (string | number)[];
}

/** Volumes are not counted, so attaching one earlier in the list renames no other disk. */
export function namedDisks({ disks = [], pool = DEFAULT_POOL }: Inputs): NamedDisk[] {
  let count = 0;
  return disks.map((disk, index) => {
    const byDefault = disk.volume ?? `disk${count++}`;
    const poolField = disk.pool === undefined ? ["pool"] : ["disks", index, "pool"];
    return { ...disk, name: disk.name ?? byDefault, index, pool: disk.pool ?? pool, poolField };
  });
}

export function diskError({ index }: NamedDisk, key: keyof Disk, problem: string): InputError {
  return new InputError(["disks", index, key], problem);
}

/** @param record The volume that the disk has already. Only a file is qcow2. */
export function formatFor(disk: Disk, record?: { path: string }): "qcow2" | "raw" {
  return disk.format ?? (record && diskTypeOf(record.path) !== "file" ? "raw" : "qcow2");
}

/** The disk as this pool makes it. Where volumes are not files, they are raw and whole. */
export function asMadeIn(pool: Pool | undefined, disk: NamedDisk): NamedDisk {
  if (!pool || holdsFiles(pool)) return disk;
  const key = disk.format === "qcow2" ? "format" : disk.clone === "overlay" && "clone";
  if (!key) return { ...disk, format: "raw" };
  throw diskError(
    disk,
    key,
    `the pool "${pool.name}" has type ${pool.type}, which holds only raw, full disks. Leave it out.`,
  );
}

export function cloneFor(disk: Disk): "overlay" | "full" {
  return disk.clone ?? (formatFor(disk) === "raw" ? "full" : "overlay");
}

/** A checksum that is added or dropped says nothing new about a disk that exists. */
export function sameImage(a: Disk, b: Disk): boolean {
  if (a.image === undefined || b.image === undefined) return a.image === b.image;
  const checked = a.checksum !== undefined && b.checksum !== undefined;
  const sourceOf = ({ image = "", checksum }: Disk) => ({
    location: image,
    checksum: checked ? checksum : undefined,
  });
  return sameSource(sourceOf(a), sourceOf(b));
}

/** Says in the VM's metadata which image a disk was made from, without giving away a secret URL. */
export function imageDigest(uuid: string, { image = "", checksum = "" }: Disk): string {
  const source = JSON.stringify([image, checksum].map((text) => (isUrl(text) ? canonical(text) : text)));
  return createHmac("sha256", uuid).update(source).digest("hex").slice(0, 16);
}

/** These names are found in users' pools. The VM's name in them is only for people. */
export function volumeName(
  vmName: string,
  uuid: string,
  part: string,
  extension: string,
  generation = 1,
): string {
  const stem = vmName
    .replaceAll(/[^\w.-]+/g, "_")
    .replace(/^[.-]+/, "")
    .slice(0, 64);
  return `${stem}-${uuid}${generation > 1 ? `.${generation}` : ""}-${part}.${extension}`;
}

/** LVM keeps some words for itself, such as `snapshot` at the start and `_tmeta`, and takes only short names. */
export function stemIn(pool: Pool | undefined, vmName: string): string {
  return pool?.type === "logical" ? `vm-${vmName.replaceAll(/[^a-z\d]+/gi, "-").slice(0, 16)}` : vmName;
}

/** How many times a disk had been made when it got this volume, or nothing if the volume is not that disk's. */
export function generationOf(
  volume: string,
  uuid: string,
  part: string,
  extension: string,
): number | undefined {
  const [, generation = "1", rest] = new RegExp(`${uuid}(?:\\.(\\d+))?-(.*)$`).exec(volume) ?? [];
  return rest === `${part}.${extension}` ? Number(generation) : undefined;
}

export const formatGiB = (bytes: number): number => Number((bytes / 2 ** 30).toFixed(4));

/** Someone else's disk need not be a whole number of MiB, so this allows for what `formatGiB` rounds away. */
export function isSize(sizeGiB: number, bytes: number, path = ""): boolean {
  if (isRoundedUp(path, bytesOfGiB(sizeGiB), bytes)) return true;
  return bytesOfGiB(sizeGiB) === bytes || sizeGiB === formatGiB(bytes) || sizeGiB * 2 ** 30 === bytes;
}

/** A disk of an imported VM may be listed without a size, so this is only asked of one that is to be made. */
export function emptySize(disk: NamedDisk): number {
  if (disk.sizeGiB !== undefined) return bytesOfGiB(disk.sizeGiB);
  throw diskError(disk, "sizeGiB", "is required for an empty disk. Set it, or give an image or a volume.");
}
