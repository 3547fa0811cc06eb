/**
 * Making one disk again from another image. The new volume is made beside the old one, a single definition swaps
 * them, and the old one is deleted once the VM has let go of it.
 */
import { posix } from "node:path";
import { findVolume } from "../../storage";
import type { DiskRecord } from "../metadata";
import type { FoundVm, VmChange } from "../plan";
import {
  asMadeIn,
  diskError,
  formatFor,
  generationOf,
  imageDigest,
  type NamedDisk,
  namedDisks,
  sameImage,
  stemIn,
  volumeName,
} from "./list";
import type { PlannedDisk, PoolFinder } from "./plan";

/** An imported disk's image cannot be read back, so stating or dropping it is taken as given. */
export function hasOtherImage(before: NamedDisk, after: NamedDisk, record?: DiskRecord): boolean {
  const isTakenAsGiven =
    record?.origin === "adopted" && (before.image === undefined || after.image === undefined);
  return !isTakenAsGiven && !sameImage(before, after);
}

const namesakes = (disks: NamedDisk[], { name }: NamedDisk) =>
  disks.filter((other) => other.name === name && other.volume === undefined);

/** An update that failed or crashed after the swap has left state with the old image, and the VM with the new. */
export function needsRebuild(
  { existing, failedUpdates = [] }: VmChange,
  disk: NamedDisk,
  record: DiskRecord,
): boolean {
  const digest = (one: NamedDisk) => imageDigest(existing.id, one);
  const [inState] = namesakes(namedDisks(existing.inputs), disk);
  if (!inState || record.image === digest(disk)) return false;
  const isAheadOfState =
    failedUpdates.length > 0 && record.previousImage === digest(inState) && record.image !== digest(inState);
  if (!isAheadOfState) return hasOtherImage(inState, disk, record);
  const tried = namesakes(failedUpdates.flatMap(namedDisks), disk);
  return !tried.some((one) => digest(one) === record.image && sameImage(one, disk));
}

export function rebuildEffect({ name, path, origin }: DiskRecord): string {
  const old =
    origin === "made" ? `destroys its data (${path})` : `leaves its old volume ${path} for you to delete`;
  return `"${name}" is made again from another image, which ${old}`;
}

export async function planRebuild(
  { vm, info, metadata }: FoundVm,
  { existing, inputs }: VmChange,
  disk: NamedDisk,
  old: DiskRecord,
  findPool: PoolFinder,
): Promise<PlannedDisk> {
  if (!old.cdrom && inputs.onImageChange !== "rebuild") {
    throw diskError(
      disk,
      "image",
      'differs from the one that the last, unfinished update made this disk from. Set onImageChange: "rebuild".',
    );
  }
  const pool = await findPool(vm.host, disk.pool, disk.poolField);
  const format = formatFor(asMadeIn(pool, disk));
  const pathOf = (name: string) => posix.join(pool?.folder ?? disk.pool, name);
  // A name is not used twice, since the running VM or someone's overlay may still read an earlier volume.
  let generation = generationOf(old.path, vm.uuid, disk.name, format) ?? 1;
  let name: string;
  do name = volumeName(stemIn(pool, info.name), vm.uuid, disk.name, format, ++generation);
  while (
    pool?.active &&
    !metadata.disposable.includes(pathOf(name)) &&
    (await findVolume(vm.host, pool, name))
  );

  const [inState = disk] = namesakes(namedDisks(existing.inputs), disk);
  const record: DiskRecord = {
    name: disk.name,
    path: pathOf(name),
    format,
    origin: "made",
    pool: pool?.name,
    image: imageDigest(vm.uuid, disk),
    previousImage: imageDigest(vm.uuid, inState),
  };
  const snapshots = old.origin === "made" && !old.cdrom ? await vm.snapshotNames() : [];
  const warnings = [
    ...(old.cdrom ? [] : [`The disk ${rebuildEffect(old)}. The VM and its other disks stay.`]),
    ...(snapshots.length > 0
      ? [`Without ${old.path}, the VM cannot go back to its snapshots: ${snapshots.join(", ")}.`]
      : []),
  ];
  return { disk, record, create: true, replaces: old, warning: warnings.join(" ") || undefined };
}
