/** Creates, measures, grows and deletes a VM's own volumes. */
import { posix } from "node:path";
import { InputError, messageOf } from "../../../lifecycle/errors";
import { type SeededDiskRequest, withSeededDisk } from "../../../seed";
import type { Host } from "../../host";
import { isLibvirtError } from "../../rpc";
import { snapshotsOf } from "../../snapshot/api";
import { mediaIn } from "../../snapshot/status";
import * as storage from "../../storage";
import { resizeLive } from "../../vms";
import { calls, type Vm, type VmInfo } from "../api";
import { type DiskRecord, metadataOf, withMetadata } from "../metadata";
import { type DiskImage, imageField, withDiskImage, withLocalCopy } from "./images";
import { asMadeIn, cloneFor, diskError, emptySize, formatFor } from "./list";
import type { PlannedDisk } from "./plan";
import { deviceFor, fileOf, pathsOf, targetOf } from "./xml";

/** What qemu-nbd writes into a disk. */
type OfflineSeed = Pick<SeededDiskRequest, "settings" | "name" | "minionKey">;

/** A CD-ROM gets no seed. */
async function createDisk(host: Host, { disk: listed, record }: PlannedDisk, seed?: OfflineSeed) {
  const pool = await storage.openPool(host, record.pool ?? listed.pool, listed.poolField);
  const disk = asMadeIn(pool, listed);
  const volume = { pool, name: posix.basename(record.path), format: formatFor(disk), overwrite: true };
  if (disk.image === undefined) {
    await storage.createEmpty(host, { ...volume, sizeBytes: emptySize(disk) });
    return "empty";
  }
  const [field, clone] = [imageField(disk), cloneFor(disk)];
  const sizeBytes = disk.sizeGiB === undefined ? undefined : storage.bytesOfGiB(disk.sizeGiB);
  const createFrom = (image: storage.FromImage["image"]) =>
    storage.createFromImage(host, { ...volume, image, clone, sizeBytes, field });
  async function createUnseeded(image: storage.FromImage["image"]) {
    await createFrom(image);
    return image.format === "iso" ? "cdrom" : "image";
  }
  async function create(image: DiskImage) {
    if (!seed || image.format === "iso") return createUnseeded(image);
    const overlay = clone === "overlay" ? await createFrom(image) : undefined;
    const target = { format: volume.format, sizeBytes, backing: overlay?.backing };
    async function upload(file: Parameters<typeof storage.writeVolume>[2]) {
      if (overlay) await storage.writeVolume(host, overlay.ref, file);
      else await storage.createWithContent(host, volume, file);
    }
    await withLocalCopy(host, image, (path) => {
      const source = { path, format: storage.formatOfImage(image.format, field) };
      return withSeededDisk({ ...seed, image: source, volume: target }, host.operation, upload);
    });
    return "image";
  }
  return withDiskImage(host, disk, create, seed ? undefined : createUnseeded);
}

/**
 * Creates the planned disks that do not exist, and returns them all as they have turned out.
 * @param seed Goes into the first disk that has an image and is no CD-ROM.
 */
export async function createDisks(
  host: Host,
  planned: PlannedDisk[],
  seed?: OfflineSeed,
): Promise<PlannedDisk[]> {
  const disks: PlannedDisk[] = [];
  for (const disk of planned) {
    const kind = disk.create && (await createDisk(host, disk, seed));
    if (kind === "image") seed = undefined;
    disks.push(kind === "cdrom" ? { ...disk, record: { ...disk.record, cdrom: true } } : disk);
  }
  if (seed) throw noDiskToSeed();
  return disks;
}

export function noDiskToSeed(): InputError {
  return new InputError(
    "seed",
    '"qemu-nbd" needs a disk that is made from an image, and is no CD-ROM. Add one, or set seed: false.',
  );
}

/** The size that the guest sees, or nothing if the disk's file has gone. */
export async function capacityOf(vm: Vm, info: VmInfo, record: DiskRecord): Promise<number | undefined> {
  const device = deviceFor(info.live ?? info.defined, record);
  try {
    // libvirt opens a disk on the network only through a running VM.
    if (device && (info.live || device.attributes.type !== "network"))
      return await vm.capacityOf(targetOf(device));
  } catch (error) {
    // A stopped VM's disk is opened to find its size, which fails if the file is missing.
    if (!isLibvirtError(error, "system", "invalidArgument")) throw error;
  }
  const volume = await storage.lookUpVolume(vm.host, fileOf(info.defined, record));
  return volume && storage.sizeOf(volume, record.format);
}

/** A running guest sees the new size at once. */
export async function growDisk(vm: Vm, { disk, record, growToBytes: bytes }: PlannedDisk): Promise<void> {
  if (bytes === undefined) return;
  vm.operation.progress(`growing the disk ${disk.name}`);
  const { defined, live } = await vm.info();
  const running = live && deviceFor(live, record);
  if (running) {
    // QEMU would as readily shrink it, should someone have grown it further since the plan.
    const target = targetOf(running);
    if ((await vm.capacityOf(target)) < bytes) await resizeLive(vm.host, vm.ref, target, bytes);
    return;
  }
  const path = fileOf(defined, record);
  const volume = await storage.lookUpVolume(vm.host, path);
  if (!volume) {
    throw diskError(
      disk,
      "sizeGiB",
      `${path} is in no pool, so it can only grow while the VM runs. Start the VM, or define a pool for its folder.`,
    );
  }
  const isRaw = path === record.path && record.format === "raw";
  await storage.growVolume(vm.host, volume, isRaw ? "raw" : "qcow2", bytes);
}

/**
 * Only a volume with the VM's UUID in its name can be its own, whatever the metadata has been edited to say.
 * @param chain The files of the VM's own disks. Its snapshots are among them, and keep nothing.
 */
export async function deleteOwnVolumes(vm: Vm, paths: string[], chain: string[] = []): Promise<void> {
  const { host, uuid } = vm;
  const own = paths.filter((path) => path.includes(uuid));
  // The XML of a VM that is off does not say what lies beneath its disks, so the pools are asked too.
  const [attachments, overlays] = await Promise.all([
    storage.attachmentsOf(host, own),
    storage.overlaysOn(host, own),
  ]);
  for (const path of own) {
    const holder = attachments.find((one) => one.path === path && one.domain.uuid !== uuid)?.domain;
    const overlay = overlays.find((one) => one.backing?.path === path && !chain.includes(one.path));
    const user = holder ? `the VM ${holder.name}` : overlay && `the overlay ${overlay.path}`;
    if (user) vm.operation.warn(`Kept the volume ${path}, since ${user} uses it.`);
    else await storage.deleteVolume(host, path);
  }
}

/** Those that the VM or a snapshot still reads, or that cannot be deleted, go with a later change. */
export async function deleteDisposableVolumes(vm: Vm): Promise<void> {
  try {
    const { defined, live } = await vm.info();
    const inUse = [...[defined, live].flatMap(pathsOf), ...(await snapshotsOf(vm)).flatMap(mediaIn)];
    const unused = metadataOf(defined).disposable.filter((path) => !inUse.includes(path));
    if (unused.length === 0) return;
    // A managed save brings the VM back with the files that it had.
    if (!live && (await vm.call(calls.hasManagedSave, { flags: 0 })).saved) return;
    await deleteOwnVolumes(vm, unused);
    const domain = await vm.defined();
    const metadata = metadataOf(domain);
    const disposable = metadata.disposable.filter((path) => !unused.includes(path));
    await vm.define(withMetadata(domain, { ...metadata, disposable }));
  } catch (error) {
    vm.operation.warn(
      `A volume that is no longer needed is left until the VM's next change: ${messageOf(error)}`,
    );
  }
}
