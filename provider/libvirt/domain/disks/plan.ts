/** Settles, by asking the host and changing nothing, which volume each disk of the program is. */
import { posix } from "node:path";
import { HEAD_BYTES, qcowNamesAnotherFile } from "../../../images/format";
import { InputError } from "../../../lifecycle/errors";
import type { Host } from "../../host";
import {
  bytesOfGiB,
  diskTypeOf,
  findVolume,
  growthProblem,
  listVolumes,
  lookUpVolume,
  type Pool,
  type PoolFinder,
  readVolume,
  sizeOf,
  startingPool,
  type Volume,
} from "../../storage";
import type { DiskRecord, Metadata } from "../metadata";
import type { FoundVm, VmChange } from "../plan";
import { peekDiskImage } from "./images";
import {
  asMadeIn,
  diskError,
  formatFor,
  formatGiB,
  generationOf,
  imageDigest,
  isSize,
  type NamedDisk,
  namedDisks,
  sameImage,
  stemIn,
  volumeName,
} from "./list";
import { needsRebuild, planRebuild } from "./rebuild";
import { capacityOf } from "./volumes";
import { fileOf, isVolume } from "./xml";

export interface PlannedDisk {
  disk: NamedDisk;
  /** For a disk that is to be created, `cdrom` is not known yet. */
  record: DiskRecord;
  create?: boolean;
  /** The volume whose place the new one takes. */
  replaces?: DiskRecord;
  growToBytes?: number;
  warning?: string;
}

export type { PoolFinder };

/** What a disk's `volume` refers to. A preview cannot look into a stopped pool, and takes it as given. */
export async function findExistingVolume(
  host: Host,
  disk: NamedDisk,
  findPool: PoolFinder,
): Promise<DiskRecord> {
  const { volume: path = "", name, format = "raw" } = disk;
  const found = await startingPool(host, findPool, ["disks", disk.index, "volume"], () =>
    recordOfVolume(host, disk),
  );
  return found ?? { name, path, format, origin: "attached" };
}

/** libvirt guesses a format from the first bytes, which the last guest may have written to read a host's file. */
async function checkGuessedFormat(host: Host, disk: NamedDisk, { ref, path, format, backing }: Volume) {
  // libvirt describes the header as it was at the pool's last refresh, and may leave out a data file.
  const isSuspect =
    backing ?? (format === "qcow2" && qcowNamesAnotherFile(await readVolume(host, ref, HEAD_BYTES)));
  if (!isSuspect) return;
  const likeness = backing ? `an overlay on ${backing.path}` : "an image with a backing or data file";
  throw diskError(
    disk,
    "format",
    `is needed, since ${path} looks like ${likeness}. Set "qcow2" if it is one.`,
  );
}

async function recordOfVolume(host: Host, disk: NamedDisk): Promise<DiskRecord> {
  const { volume: reference = "", name, pool, format } = disk;
  const inPool = reference.includes("/") ? reference : posix.join(pool, reference);
  const volume = await lookUpVolume(host, inPool);
  if (!volume && !(format !== undefined && reference.startsWith("/"))) {
    throw diskError(
      disk,
      "volume",
      `${host.location.label} has no volume "${inPool}". Check it; a file in no pool needs its path and a format.`,
    );
  }
  if (volume && format === undefined) await checkGuessedFormat(host, disk, volume);
  const path = volume?.path ?? reference;
  const guess = volume?.format === "qcow2" ? "qcow2" : "raw";
  const cdrom = volume?.format === "iso" && /\.iso$/i.test(path);
  return { name, path, format: format ?? guess, origin: "attached", ...(cdrom && { cdrom }) };
}

async function isIso(host: Host, disk: NamedDisk, findPool?: PoolFinder): Promise<boolean> {
  return disk.image !== undefined && (await peekDiskImage(host, disk, findPool)).format === "iso";
}

/** For a preview, which has to know whether a new disk becomes a CD-ROM without making it. */
export async function withExpectedKind(host: Host, planned: PlannedDisk): Promise<PlannedDisk> {
  const cdrom = planned.create && (await isIso(host, planned.disk));
  return cdrom ? { ...planned, record: { ...planned.record, cdrom } } : planned;
}

async function growth(host: Host, disk: NamedDisk, path: string, bytes: number | undefined) {
  const { sizeGiB } = disk;
  if (sizeGiB === undefined || bytes === undefined || isSize(sizeGiB, bytes, path)) return undefined;
  const wanted = bytesOfGiB(sizeGiB);
  const device = diskTypeOf(path) === "block" ? await lookUpVolume(host, path) : undefined;
  const problem =
    wanted > bytes
      ? device && growthProblem(device, wanted)
      : `${sizeGiB} is smaller than the disk's ${formatGiB(bytes)} GiB. Disks only grow; rename the disk to get a new one.`;
  if (problem) throw diskError(disk, "sizeGiB", problem);
  return wanted;
}

async function planRecorded(
  { vm, info, metadata }: FoundVm,
  disk: NamedDisk,
  record: DiskRecord,
  findPool: PoolFinder,
) {
  const measured = await startingPool(vm.host, findPool, disk.poolField, async () => {
    const bytes = await capacityOf(vm, info, record);
    if (bytes !== undefined || record.origin !== "made") return { bytes };
    await findPool(vm.host, posix.dirname(record.path), disk.poolField);
    return { bytes: await capacityOf(vm, info, record) };
  });
  if (!measured) return { disk, record };
  const { bytes } = measured;
  const file = fileOf(info.defined, record);
  if (record.origin === "made" && bytes === undefined && file !== record.path) {
    throw new InputError(
      ["disks", disk.index],
      `the VM has ${file} for this disk, which cannot be read. Restore that file, or use \`virsh edit\` to give ` +
        `the VM ${record.path} again.`,
    );
  }
  const isLost =
    record.origin === "made" && (bytes === undefined || metadata.disposable.includes(record.path));
  if (!isLost) return { disk, record, growToBytes: await growth(vm.host, disk, file, bytes) };
  const warning = `The volume ${record.path} has gone. The disk "${disk.name}" is made again, without its data.`;
  return { disk, record: { ...record, image: imageDigest(vm.uuid, disk) }, create: true, warning };
}

/** The volume that a disk of this name left when it was taken out of the list. */
async function findKept({ vm, info, metadata }: FoundVm, disk: NamedDisk, pool: Pool) {
  const generation = (name: string) => generationOf(name, vm.uuid, disk.name, formatFor(disk)) ?? 0;
  const listed = (await listVolumes(vm.host, pool))
    .map(({ name }) => name)
    .filter((name) => generation(name) > 0)
    .sort((a, b) => generation(b) - generation(a));
  const name = [...listed, volumeName(stemIn(pool, info.name), vm.uuid, disk.name, formatFor(disk))].find(
    (one) => !metadata.disposable.includes(posix.join(pool.folder ?? disk.pool, one)),
  );
  return name === undefined ? undefined : findVolume(vm.host, pool, name);
}

async function planNew(found: FoundVm, listed: NamedDisk, findPool: PoolFinder) {
  const { vm, info, metadata } = found;
  const pool = await findPool(vm.host, listed.pool, listed.poolField);
  const disk = asMadeIn(pool, listed);
  const format = formatFor(disk);
  const kept = pool?.active && !metadata.incomplete ? await findKept(found, disk, pool) : undefined;
  const name = kept?.name ?? volumeName(stemIn(pool, info.name), vm.uuid, disk.name, format);
  const path = posix.join(pool?.folder ?? disk.pool, name);
  const record: DiskRecord = { name: disk.name, path, format, origin: "made", pool: pool?.name };
  if (!kept) return { disk, record: { ...record, image: imageDigest(vm.uuid, disk) }, create: true };
  if (await isIso(vm.host, disk, findPool)) record.cdrom = true;
  const warning =
    `The disk "${disk.name}" gets back its volume ${path}, with the data that it held. ` +
    "For a new disk, give it another name.";
  return { disk, record, growToBytes: await growth(vm.host, disk, path, sizeOf(kept, format)), warning };
}

async function planAttached(
  { vm, metadata }: FoundVm,
  disk: NamedDisk,
  findPool: PoolFinder,
): Promise<PlannedDisk> {
  const { name, volume = "" } = disk;
  const byPath = (path: string) => metadata.disks.find((record) => record.path === path);
  // A volume that is attached already keeps its format, whatever its guest has written since.
  const known = metadata.disks.find(({ path }) => isVolume(volume, path))?.format as NamedDisk["format"];
  const found =
    byPath(volume) ??
    (await findExistingVolume(vm.host, { ...disk, format: disk.format ?? known }, findPool));
  const record = byPath(found.path) ?? found;
  return { disk, record: { ...record, name, origin: "attached", format: disk.format ?? record.format } };
}

export async function planDisks(
  found: FoundVm,
  change: VmChange,
  findPool: PoolFinder,
): Promise<PlannedDisk[]> {
  function planDisk(disk: NamedDisk): Promise<PlannedDisk> {
    if (disk.volume !== undefined) return planAttached(found, disk, findPool);
    const record = found.metadata.disks.find(
      ({ name, origin }) => name === disk.name && origin !== "attached",
    );
    if (!record) return planNew(found, disk, findPool);
    return needsRebuild(change, disk, record)
      ? planRebuild(found, change, disk, record, findPool)
      : planRecorded(found, disk, record, findPool);
  }
  const planned = await Promise.all(namedDisks(change.inputs).map(planDisk));
  for (const [index, { record }] of planned.entries()) {
    const first = planned.findIndex((other) => other.record.path === record.path);
    if (first < index)
      throw new InputError(["disks", index], `is the same volume as disks[${first}]. List it once.`);
  }
  return planned;
}

/** An update that failed after its definition has left a disk of which state's inputs know nothing. */
export function refuseOtherImage(
  metadata: Metadata,
  { existing, inputs, failedUpdates = [] }: VmChange,
): void {
  for (const disk of namedDisks(inputs)) {
    const isNamesake = ({ name }: { name: string }) => name === disk.name;
    const isNew = disk.volume === undefined && !namedDisks(existing.inputs).some(isNamesake);
    const isMade = metadata.disks.some((record) => isNamesake(record) && record.origin === "made");
    const tried = isNew && isMade ? failedUpdates.flatMap(namedDisks).filter(isNamesake) : [];
    if (tried.length === 0 || tried.some((earlier) => sameImage(earlier, disk))) continue;
    throw diskError(
      disk,
      "image",
      "differs from the one that the last, unfinished update made this disk from. Rename the disk to get a new one.",
    );
  }
}

export function detachWarning({ name, path, origin }: DiskRecord): string {
  // Its owner, such as a LibvirtVolume, may delete it in this same run.
  if (origin === "attached") return `The volume ${path} is no longer listed, and is detached.`;
  return `The disk "${name}" is no longer listed, and is detached. Its volume ${path} is kept, and is yours to delete.`;
}

export function diskWarnings(metadata: Metadata, disks: PlannedDisk[]): string[] {
  const leaving = metadata.disks.filter(
    ({ path }) => !disks.some(({ record, replaces }) => record.path === path || replaces?.path === path),
  );
  return [...disks.flatMap(({ warning }) => warning ?? []), ...leaving.map(detachWarning)];
}
