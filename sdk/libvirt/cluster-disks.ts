/** A node's `persistent` disks are `LibvirtVolume`s, which its VM only attaches. */
import type * as pulumi from "@pulumi/pulumi";
import { isMap, withoutUndefined } from "../core/inputs";
import type { ClusterDiskArgs } from "./cluster-args";
import { refuse } from "./cluster-checks";
import type { NodeState } from "./cluster-state";
import type { DiskArgs } from "./devices";
import type { LibvirtDomainArgs } from "./domain";
import { LibvirtVolume } from "./volume";

export type PersistentDisk = ClusterDiskArgs & { name: string; sizeGiB: pulumi.Input<number> };

const KEYS = ["persistent", "name", "sizeGiB", "format", "pool", "bus"];

/** What is inside an output cannot decide which resources there are. */
const plainDisks = (disks: LibvirtDomainArgs["disks"]) =>
  (Array.isArray(disks) ? (disks as unknown[]) : []).map((disk): ClusterDiskArgs =>
    isMap(disk) ? disk : {},
  );

export function persistentDisksIn(disks: LibvirtDomainArgs["disks"], node: string): PersistentDisk[] {
  return plainDisks(disks).filter((disk, index): disk is PersistentDisk => {
    const path = `${node}.disks[${index}]`;
    const { persistent = false, name, sizeGiB } = disk;
    if (typeof persistent !== "boolean") refuse(`${path}.persistent`, "must be plain true or false.");
    if (!persistent) return false;
    const other = Object.keys(withoutUndefined(disk)).find((key) => !KEYS.includes(key));
    if (other) {
      refuse(
        `${path}.${other}`,
        "cannot be set on a persistent disk, which starts empty. List the disk that gets the node's image first.",
      );
    }
    if (typeof name !== "string") refuse(`${path}.name`, "is required for a persistent disk, as plain text.");
    if (sizeGiB === undefined) refuse(`${path}.sizeGiB`, "is required for a persistent disk.");
    if (plainDisks(disks).findIndex((one) => one.name === name) < index)
      refuse(`${path}.name`, "is that of an earlier disk. Give each disk a name of its own.");
    return true;
  });
}

/** Either way the guest would get an empty disk in place of its data. */
export function refuseChangeOfPersistent(
  disks: LibvirtDomainArgs["disks"],
  node: string,
  state: NodeState,
): void {
  for (const [index, { name, persistent, volume }] of plainDisks(disks).entries()) {
    const before = state.inputs?.disks?.find((disk) => disk.name === name);
    if (typeof name !== "string" || !before || volume !== undefined) continue;
    if (persistent ? before.volume !== undefined : !state.volumes.has(name)) continue;
    refuse(
      `${node}.disks[${index}].persistent`,
      `cannot change once the disk "${name}" exists. Add a disk with another name, and copy the data in the guest.`,
    );
  }
}

/** Registers the volumes, and returns the VM's `disks`. */
export function attachPersistentDisks(
  { disks, pool }: LibvirtDomainArgs,
  placeOf: (disk: string) => { resourceName: string; uri: pulumi.Input<string> },
  opts: pulumi.CustomResourceOptions,
): LibvirtDomainArgs["disks"] {
  if (!Array.isArray(disks)) return disks;
  return disks.map((entry): pulumi.Input<DiskArgs> => {
    if (!isMap(entry)) return entry;
    const { persistent, ...disk } = entry as ClusterDiskArgs as PersistentDisk;
    if (!persistent) return disk;
    const { name, sizeGiB, format, bus } = disk;
    const { resourceName, uri } = placeOf(name);
    // Another `pool` for the node replaces its VM, which this volume is to outlive.
    const ignoreChanges = disk.pool === undefined ? ["pool"] : [];
    const volume = new LibvirtVolume(
      resourceName,
      withoutUndefined({ uri, sizeGiB, format, pool: disk.pool ?? pool }),
      {
        ...opts,
        ignoreChanges,
      },
    );
    return withoutUndefined({ name, bus, volume: volume.path, format: volume.format });
  });
}
