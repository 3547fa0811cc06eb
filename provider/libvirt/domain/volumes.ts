/** Makes and grows a VM's own volumes. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { type Image, withImage } from "../../images";
import { InputError } from "../../lifecycle/errors";
import { type SeededDiskRequest, withSeededDisk } from "../../seed";
import type { Host } from "../host";
import {
  bytesOfGiB,
  createEmpty,
  createFromImage,
  createWithContent,
  downloadVolume,
  findHostImage,
  formatOfImage,
  growVolume,
  type HostImage,
  isHostImage,
  lookUpVolume,
  type NewVolume,
  openPool,
  writeVolume,
} from "../storage";
import { resizeLive } from "../vms";
import { cloneFor, formatFor, formatGiB, type NamedDisk } from "./disk-list";
import { fileOf, type PlannedDisk } from "./disk-plan";
import type { Vm } from "./vm";
import { type Attachment, deviceFor, targetOf } from "./xml/disks";

/** What the qemu-nbd seed writes into a disk. */
export type OfflineSeed = Pick<SeededDiskRequest, "settings" | "name" | "minionKey">;

export async function withDiskImage<T>(
  host: Host,
  disk: NamedDisk,
  use: (image: Image | HostImage) => Promise<T>,
) {
  const { image: location = "", checksum, index } = disk;
  const field = ["disks", index, "image"];
  if (isHostImage(location)) return use(await findHostImage(host, location, field));
  return withImage({ location, checksum }, host.operation, use, field);
}

/** A disk of an imported VM may be listed without a size, so this is only asked of one that is to be made. */
export function emptySize({ sizeGiB, index }: NamedDisk): number {
  if (sizeGiB !== undefined) return bytesOfGiB(sizeGiB);
  throw new InputError(
    ["disks", index, "sizeGiB"],
    "is required for an empty disk. Set it, or give an image or a volume.",
  );
}

/** Refuses a disk that cannot be made from such an image. */
export function checkFit(
  disk: NamedDisk,
  { format, virtualSizeBytes }: Partial<Pick<Image, "format" | "virtualSizeBytes">>,
) {
  const { sizeGiB, index, bus } = disk;
  if (format !== undefined) formatOfImage(format, ["disks", index, "image"]);
  if (format === "iso" && sizeGiB !== undefined) {
    throw new InputError(
      ["disks", index, "sizeGiB"],
      "cannot be set for an ISO image, which becomes a CD-ROM. Leave it out.",
    );
  }
  if (format === "iso" && bus === "virtio") {
    throw new InputError(
      ["disks", index, "bus"],
      'cannot be "virtio" for an ISO image, which becomes a CD-ROM. Use "scsi".',
    );
  }
  if (sizeGiB !== undefined && virtualSizeBytes !== undefined && bytesOfGiB(sizeGiB) < virtualSizeBytes) {
    throw new InputError(
      ["disks", index, "sizeGiB"],
      `${sizeGiB} is smaller than the image's ${formatGiB(virtualSizeBytes)} GiB. Raise it, or leave it out.`,
    );
  }
}

async function withLocalCopy<T>(
  host: Host,
  image: Image | HostImage,
  use: (path: string) => Promise<T>,
): Promise<T> {
  if (!("volume" in image)) return use(image.path);
  const folder = await mkdtemp(join(tmpdir(), "pulumi-private-cloud-"));
  const path = join(folder, "image");
  try {
    await downloadVolume(host, image.volume, path);
    return await use(path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function fromImage(
  host: Host,
  volume: NewVolume,
  disk: NamedDisk,
  image: Image | HostImage,
  seed?: OfflineSeed,
) {
  const field = ["disks", disk.index, "image"];
  const sizeBytes = disk.sizeGiB === undefined ? undefined : bytesOfGiB(disk.sizeGiB);
  const clone = cloneFor(disk);
  const derive = () => createFromImage(host, { ...volume, image, clone, sizeBytes, field });
  if (!seed) return void (await derive());
  const overlay = clone === "overlay" ? await derive() : undefined;
  const shape = { format: volume.format, sizeBytes, backing: overlay?.backing };
  await withLocalCopy(host, image, (path) =>
    withSeededDisk(
      { ...seed, image: { path, format: formatOfImage(image.format, field) }, volume: shape },
      host.operation,
      async (file) => {
        if (overlay) await writeVolume(host, overlay.ref, file);
        else await createWithContent(host, volume, file);
      },
    ),
  );
}

/**
 * Makes the planned disks that do not exist, and returns them all. Their paths must be in the ledger's scrap.
 * @param seed Goes into the first disk that has an image and is no CD-ROM.
 */
export async function makeDisks(
  host: Host,
  planned: PlannedDisk[],
  seed?: OfflineSeed,
): Promise<Attachment[]> {
  const attachments: Attachment[] = [];
  let unplanted = seed;
  for (const { disk, attachment, make } of planned) {
    attachments.push(make ? { ...attachment, ...(await makeOne(disk, attachment)) } : attachment);
  }
  if (unplanted) throw noDiskToSeed();
  return attachments;

  async function makeOne(disk: NamedDisk, { path, pool: inPool }: Attachment): Promise<Partial<Attachment>> {
    const pool = await openPool(host, inPool ?? disk.pool, disk.poolField);
    const volume = { pool, name: posix.basename(path), format: formatFor(disk), overwrite: true };
    if (disk.image === undefined) {
      await createEmpty(host, { ...volume, sizeBytes: emptySize(disk) });
      return {};
    }
    return withDiskImage(host, disk, async (image) => {
      checkFit(disk, image);
      const cdrom = image.format === "iso";
      await fromImage(host, volume, disk, image, cdrom ? undefined : unplanted);
      if (!cdrom) unplanted = undefined;
      return cdrom ? { cdrom } : {};
    });
  }
}

export function noDiskToSeed(): InputError {
  return new InputError(
    "seed",
    '"qemu-nbd" needs a disk that is made from an image, and is no CD-ROM. Add one, or set seed: false.',
  );
}

/** A running guest sees the new size at once. */
export async function growDisk(vm: Vm, { disk, attachment, growToBytes: bytes }: PlannedDisk): Promise<void> {
  if (bytes === undefined) return;
  vm.operation.progress(`growing the disk ${disk.name}`);
  const sight = await vm.look();
  const running = sight.live && deviceFor(sight.live, attachment);
  if (running) {
    // QEMU would as readily shrink it, should someone have grown it further since the plan.
    const target = targetOf(running);
    if ((await vm.capacityOf(target)) < bytes) await resizeLive(vm.host, vm.ref, target, bytes);
    return;
  }
  const path = fileOf(sight, attachment);
  const volume = await lookUpVolume(vm.host, path);
  if (!volume) {
    throw new InputError(
      ["disks", disk.index, "sizeGiB"],
      `${path} is in no pool, so it can only grow while the VM runs. Start the VM, or define a pool for its folder.`,
    );
  }
  const isRaw = path === attachment.path && attachment.format === "raw";
  await growVolume(vm.host, volume, isRaw ? "raw" : "qcow2", bytes);
}
