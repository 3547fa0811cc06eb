/** Settles, by asking the host and changing nothing, which volume each disk of the program is. */
import { posix } from "node:path";
import { peekImage } from "../../images";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { isLibvirtError } from "../rpc";
import {
  bytesOfGiB,
  type checkPool,
  findHostImage,
  findVolume,
  isHostImage,
  lookUpVolume,
  sizeOf,
} from "../storage";
import { formatFor, formatGiB, type NamedDisk, volumeName } from "./disk-list";
import type { Sight, Vm } from "./vm";
import { type Attachment, deviceFor, isVolume, pathOf, targetOf } from "./xml/disks";
import type { DiskRecord, Ledger } from "./xml/ledger";

export interface PlannedDisk {
  disk: NamedDisk;
  /** For a disk that is to be made, `cdrom` is not known yet. */
  attachment: Attachment;
  make?: boolean;
  growToBytes?: number;
  /** Something that the preview should say. */
  warning?: string;
}

/** `checkPool` in a preview. Otherwise `openPool`, since only a started pool proves that a volume is missing. */
export type PoolFinder = typeof checkPool;

interface Scene {
  vm: Vm;
  sight: Sight;
  ledger: Ledger;
  findPool: PoolFinder;
}

/** The format and size of a disk's image, as far as a quick look tells. */
export function glimpseImage(host: Host, { image = "", checksum, index }: NamedDisk) {
  const field = ["disks", index, "image"];
  if (isHostImage(image)) return findHostImage(host, image, field);
  return peekImage({ location: image, checksum }, host.operation, field);
}

/** What a disk's `volume` refers to. */
export async function findAttachment(host: Host, disk: NamedDisk): Promise<Attachment> {
  const { volume: reference = "", name, index, pool, format } = disk;
  const inPool = reference.includes("/") ? reference : posix.join(pool, reference);
  const volume = await lookUpVolume(host, inPool);
  if (!volume && !(format !== undefined && reference.startsWith("/"))) {
    throw new InputError(
      ["disks", index, "volume"],
      `${host.location.label} has no volume "${inPool}". Check it; a file in no pool needs its path and a format.`,
    );
  }
  // libvirt guesses a format from the first bytes, which the last guest may have written to read a host's file.
  if (format === undefined && volume?.backing) {
    throw new InputError(
      ["disks", index, "format"],
      `is needed, since ${volume.path} looks like an overlay on ${volume.backing.path}. Set "qcow2" if it is one.`,
    );
  }
  const path = volume?.path ?? reference;
  const guess = volume?.format === "qcow2" ? "qcow2" : "raw";
  const cdrom = volume?.format === "iso" && /\.iso$/i.test(path);
  return {
    name,
    path,
    format: format ?? guess,
    origin: "attached",
    block: path.startsWith("/dev/"),
    ...(cdrom && { cdrom }),
  };
}

/** Not the record's own path once someone has moved the disk, or put a snapshot on top of it. */
export function fileOf({ defined }: Sight, record: DiskRecord): string {
  const device = deviceFor(defined, record);
  return (device && pathOf(device)) ?? record.path;
}

/** The size that the guest sees, or nothing if the disk's file has gone. */
export async function capacityOf(vm: Vm, sight: Sight, record: DiskRecord): Promise<number | undefined> {
  const device = deviceFor(sight.live ?? sight.defined, record);
  // A stopped VM's disk is opened to find its size, which fails if the file is missing.
  const measured =
    device &&
    (await vm.capacityOf(targetOf(device)).catch((error: unknown) => {
      if (isLibvirtError(error, "system", "invalidArgument")) return undefined;
      throw error;
    }));
  if (measured !== undefined) return measured;
  const volume = await lookUpVolume(vm.host, fileOf(sight, record));
  return volume && sizeOf(volume, record.format);
}

function growth({ sizeGiB, index }: NamedDisk, presentBytes: number | undefined): number | undefined {
  if (sizeGiB === undefined || presentBytes === undefined || isSize(sizeGiB, presentBytes)) return undefined;
  if (bytesOfGiB(sizeGiB) > presentBytes) return bytesOfGiB(sizeGiB);
  throw new InputError(
    ["disks", index, "sizeGiB"],
    `${sizeGiB} is smaller than the disk's ${formatGiB(presentBytes)} GiB. Disks only grow; rename the disk to get a new one.`,
  );
}

/** Someone else's disk need not be a whole number of MiB, so this allows for what `formatGiB` rounds away. */
export function isSize(sizeGiB: number, bytes: number): boolean {
  return bytesOfGiB(sizeGiB) === bytes || sizeGiB === formatGiB(bytes) || sizeGiB * 2 ** 30 === bytes;
}

async function planKnown({ vm, sight, ledger, findPool }: Scene, disk: NamedDisk, record: DiskRecord) {
  let bytes = await capacityOf(vm, sight, record);
  if (bytes === undefined && record.origin === "made") {
    await findPool(vm.host, posix.dirname(record.path), disk.poolField);
    bytes = await capacityOf(vm, sight, record);
  }
  const file = fileOf(sight, record);
  if (record.origin === "made" && bytes === undefined && file !== record.path) {
    throw new InputError(
      ["disks", disk.index],
      `the VM has ${file} for this disk, which cannot be read. Restore that file, or use \`virsh edit\` to give ` +
        `the VM ${record.path} again.`,
    );
  }
  const isLost = record.origin === "made" && (bytes === undefined || ledger.scrap.includes(record.path));
  if (!isLost) return { disk, attachment: record, growToBytes: growth(disk, bytes) };
  const warning = `The volume ${record.path} has gone. The disk "${disk.name}" is made again, without its data.`;
  return { disk, attachment: record, make: true, warning };
}

async function planOwn(scene: Scene, disk: NamedDisk): Promise<PlannedDisk> {
  const { vm, sight, ledger, findPool } = scene;
  const { host } = vm;
  const record = ledger.disks.find(({ name, origin }) => name === disk.name && origin !== "attached");
  if (record) return planKnown(scene, disk, record);

  const format = formatFor(disk);
  const pool = await findPool(host, disk.pool, disk.poolField);
  const name = volumeName({ name: sight.name, uuid: vm.uuid }, disk.name, format);
  const path = posix.join(pool?.folder ?? disk.pool, name);
  const attachment: Attachment = { name: disk.name, path, format, origin: "made", pool: pool?.name };
  const mayBeKept = pool?.active && !ledger.building && !ledger.scrap.includes(path);
  const kept = mayBeKept ? await findVolume(host, pool, name) : undefined;
  if (!kept) return { disk, attachment, make: true };
  if (disk.image !== undefined && (await glimpseImage(host, disk)).format === "iso") attachment.cdrom = true;
  const warning =
    `The disk "${disk.name}" gets back its volume ${path}, with the data that it held. ` +
    "For a new disk, give it another name.";
  return { disk, attachment, growToBytes: growth(disk, sizeOf(kept, format)), warning };
}

async function planAttached({ vm, ledger }: Scene, disk: NamedDisk): Promise<PlannedDisk> {
  const { name, volume = "" } = disk;
  const byPath = (path: string) => ledger.disks.find((record) => record.path === path);
  // A volume that is attached already keeps its format, whatever its guest has written since.
  const known = ledger.disks.find(({ path }) => isVolume(volume, path))?.format as NamedDisk["format"];
  const found = byPath(volume) ?? (await findAttachment(vm.host, { ...disk, format: disk.format ?? known }));
  const attachment = byPath(found.path) ?? found;
  return {
    disk,
    attachment: { ...attachment, name, origin: "attached", format: disk.format ?? attachment.format },
  };
}

export async function planDisks(scene: Scene, disks: NamedDisk[]): Promise<PlannedDisk[]> {
  const planned = await Promise.all(
    disks.map((disk) => (disk.volume === undefined ? planOwn : planAttached)(scene, disk)),
  );
  for (const { disk, attachment } of planned) {
    const first = planned.find((other) => other.attachment.path === attachment.path);
    if (first && first.disk !== disk) {
      throw new InputError(
        ["disks", disk.index],
        `is the same volume as disks[${first.disk.index}]. List it once.`,
      );
    }
  }
  return planned;
}
