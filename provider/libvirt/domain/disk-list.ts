/** What the entries of `disks` mean, once defaults are filled in. */
import { sameSource } from "../../images";
import { DEFAULT_POOL, type Disk, type Inputs } from "./schema";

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

export const formatFor = (disk: Disk): "qcow2" | "raw" => disk.format ?? "qcow2";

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

/** These names are found in users' pools. The VM's name in them is only for people. */
export function volumeName(vm: { name: string; uuid: string }, part: string, extension: string): string {
  const stem = vm.name
    .replaceAll(/[^\w.-]+/g, "_")
    .replace(/^[.-]+/, "")
    .slice(0, 64);
  return `${stem}-${vm.uuid}-${part}.${extension}`;
}

export const formatGiB = (bytes: number): number => Number((bytes / 2 ** 30).toFixed(4));
