/** Making, growing and deleting the volumes that hold users' data. Each call outlasts a lost connection. */
import { posix } from "node:path";
import pLimit from "p-limit";
import type { ArrivingImage, Format, Image } from "../../images";
import { formatBytes } from "../../images/size";
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import type { Host } from "../host";
import type { VolumeRef } from "../rpc";
import { resizeLive } from "../vms";
import { volumeCalls } from "./api";
import { type Attachment, attachmentsOf } from "./attachments";
import { removeUnusedBaseImages, withBaseImage, withSharedBaseImage } from "./base-images";
import { blockCopy, type DiskFile, SECTOR_BYTES } from "./block-copy";
import { removeOwnVolume } from "./erase";
import type { HostImage } from "./host-images";
import type { Lock } from "./lock";
import { openPool, stagingPoolOf } from "./open";
import { findPool, holdsFiles, type Pool, refreshPool } from "./pools";
import { growthProblem } from "./sizes";
import { diskTypeOf } from "./sources";
import { type Content, fillVolume, writeVolume } from "./transfer";
import {
  allocate,
  currentVolume,
  detectedFormat,
  findVolume,
  listedVolume,
  removeVolume,
  sizeOf,
  type Volume,
  type VolumeFormat,
  volumeXml,
} from "./volumes";

export interface NewVolume {
  pool: Pool;
  name: string;
  format: VolumeFormat;
  /** Deletes a volume that has the name. Only for what an interrupted create left, which may be incomplete. */
  overwrite?: boolean;
}

export interface FromImage extends NewVolume {
  image: Image | HostImage | (ArrivingImage & { sha256: string });
  /** An overlay is always qcow2. */
  clone: "overlay" | "full";
  /** @default the image's own */
  sizeBytes?: number;
  /** The input that names the image, for errors. */
  field: Path | string;
}

/** Each copy holds one of the connection's few calls for as long as it takes. */
const copyLimits = new Map<string, pLimit.Limit>();

/** Leaves the volume whole, or removes it again. */
function createOrRollBack(
  host: Host,
  { pool, name, overwrite }: NewVolume,
  start: () => Promise<VolumeRef>,
  finish?: (ref: VolumeRef) => Promise<unknown>,
): Promise<Volume> {
  return host.retryOnLostReply(async (repeated) => {
    const existing = await listedVolume(host, pool, name);
    if (existing && !repeated && !overwrite) {
      throw new Error(`The volume ${existing.key} exists already, and was left as it is.`);
    }
    if (existing) await removeOwnVolume(host, pool, existing);
    const ref = await start();
    try {
      await finish?.(ref);
      return await currentVolume(host, ref);
    } catch (error) {
      await removeOwnVolume(host.forCleanup(), pool, ref).catch(() => undefined);
      throw error;
    }
  });
}

export function createEmpty(host: Host, volume: NewVolume & { sizeBytes: number }): Promise<Volume> {
  return createOrRollBack(host, volume, () =>
    allocate(host, volume.pool, volume.name, volume.format, volume.sizeBytes),
  );
}

const openStagingPool = async (host: Host) => openPool(host, await stagingPoolOf(host), "pool");

/** It has the volume's own name, so that deleting the volume also finds what an interrupted run left. */
const stagedName = (name: string): string => `${name}.upload`;

function createByBlockCopy(host: Host, volume: NewVolume, from: DiskFile, bytes: number, sizeBytes = bytes) {
  const { pool, name, format } = volume;
  const copied = Math.ceil(bytes / SECTOR_BYTES) * SECTOR_BYTES;
  return createOrRollBack(
    host,
    volume,
    () => allocate(host, pool, name, format, holdsFiles(pool) ? copied : Math.max(copied, sizeBytes)),
    async (ref) => {
      await blockCopy(host, from, { path: (await currentVolume(host, ref)).path, format }, copied);
      await grow(host, await currentVolume(host, ref), format, sizeBytes);
    },
  );
}

/** A volume that holds `content`, which is in `format` already. Only a file ends where the content does. */
export async function createWithContent(host: Host, volume: NewVolume, content: Content): Promise<Volume> {
  const { pool, name } = volume;
  const bytes = Buffer.isBuffer(content) ? content.length : content.sizeBytes;
  if (pool.type !== "rbd") {
    return createOrRollBack(
      host,
      volume,
      () => allocate(host, pool, name, "raw", holdsFiles(pool) ? 0 : bytes),
      // A new device holds what was there before, so its zeros have to be written too.
      (ref) => (holdsFiles(pool) ? fillVolume : writeVolume)(host, ref, content),
    );
  }
  const file = { ...volume, pool: await openStagingPool(host), name: stagedName(name), overwrite: true };
  const { ref, path } = await createWithContent(host, file, content);
  try {
    return await createByBlockCopy(host, volume, { path, format: "raw" }, bytes);
  } finally {
    await removeVolume(host.forCleanup(), ref);
  }
}

/** How QEMU is to read an image. An ISO image is a raw one. */
export function formatOfImage(format: Format, field: Path | string): VolumeFormat {
  if (format === "qcow2") return format;
  if (format === "raw" || format === "iso") return "raw";
  throw new InputError(field, `is a ${format} image. Convert it with \`qemu-img convert -O qcow2\`.`);
}

async function copy(host: Host, volume: FromImage, source: Volume, format: VolumeFormat): Promise<VolumeRef> {
  const { pool, name, image, sizeBytes = image.virtualSizeBytes } = volume;
  // libvirt reads the source in the format that it believes it to have.
  const { ref } = await requireFormat(host, source, format);
  // A file is grown afterwards, which a logical volume cannot be.
  const xml = volumeXml(pool, name, volume.format, holdsFiles(pool) ? image.virtualSizeBytes : sizeBytes);
  const limit = copyLimits.get(host.uri) ?? pLimit(2);
  copyLimits.set(host.uri, limit);
  host.operation.progress(`copying the image to ${name}`);
  return (await limit(() => host.call(volumeCalls.copy, { pool: pool.ref, xml, source: ref, flags: 0 })))
    .volume;
}

export async function createFromImage(host: Host, volume: FromImage): Promise<Volume> {
  const { pool, name, image, clone, field, sizeBytes = image.virtualSizeBytes } = volume;
  const format = formatOfImage(image.format, field);
  if (clone === "overlay" && volume.format !== "qcow2") throw new TypeError("An overlay must be qcow2.");
  if (sizeBytes < image.virtualSizeBytes) {
    const needed = formatBytes(image.virtualSizeBytes);
    throw new InputError(
      field,
      `needs a disk of ${needed}, and this one has ${formatBytes(sizeBytes)}. Raise sizeGiB.`,
    );
  }
  async function createFrom(source: Volume, lock?: Lock): Promise<Volume> {
    // The pool may have had the image already, and its format and size are still those of the download.
    if ("download" in image) await image.download.waitFor(image.sizeBytes, host.operation.signal);
    const from = { path: source.path, format };
    if (clone === "overlay") {
      const start = () => allocate(host, pool, name, "qcow2", sizeBytes, from);
      return createOrRollBack(host, volume, start, async () => lock?.confirm());
    }
    if (pool.type === "rbd" || pool.type === "zfs" || diskTypeOf(source.path) === "network")
      return createByBlockCopy(host, volume, from, image.virtualSizeBytes, sizeBytes);
    return createOrRollBack(
      host,
      volume,
      () => copy(host, volume, source, format),
      async (ref) => grow(host, await currentVolume(host, ref), volume.format, sizeBytes),
    );
  }
  if ("volume" in image) return createFrom(image.volume);
  return (clone === "overlay" ? withSharedBaseImage : withBaseImage)(
    host,
    holdsFiles(pool) ? pool : await openStagingPool(host),
    image,
    format,
    createFrom,
  );
}

/** The volume once libvirt has detected this format in it. It probes uploaded bytes only at the next refresh. */
async function requireFormat(host: Host, volume: Volume, format: VolumeFormat): Promise<Volume> {
  if (detectedFormat(volume) === format) return volume;
  const pool = await findPool(host, volume.pool);
  if (!pool) throw new Error(`The pool "${volume.pool}" was undefined while ${volume.path} was in use.`);
  await refreshPool(host, pool);
  const probed = await currentVolume(host, volume.ref);
  if (detectedFormat(probed) === format) return probed;
  throw new Error(
    `libvirt takes ${volume.path} for a ${probed.format} image, not ${format}, so it was left as it is.`,
  );
}

async function grow(host: Host, volume: Volume, format: VolumeFormat, bytes: number, vm?: Attachment) {
  // QEMU would as readily shrink the disk, so its size has to be sure.
  const probed = format === "raw" ? volume : await requireFormat(host, volume, format);
  if (sizeOf(probed, format) >= bytes) return;
  if (vm?.liveDisk !== undefined) await resizeLive(host, vm.domain, vm.liveDisk, bytes);
  // libvirt's resize follows its guess at the format, and would rewrite a header that a guest put there.
  else if (format === "raw" && diskTypeOf(volume.path) === "file")
    await writeVolume(host, volume.ref, Buffer.alloc(1), bytes - 1);
  else {
    // libvirt counts an RBD image's last object as full, and refuses a size inside it.
    const least = diskTypeOf(volume.path) === "network" ? volume.allocatedBytes : 0;
    await host.call(volumeCalls.resize, { volume: volume.ref, bytes: Math.max(bytes, least), flags: 0 });
  }
}

/** Never shrinks. A running VM that has the volume is told, so its guest sees the new size at once. */
export async function growVolume(
  host: Host,
  { ref }: Volume,
  format: VolumeFormat,
  bytes: number,
): Promise<Volume> {
  const volume = await currentVolume(host, ref);
  const problem = growthProblem(volume, bytes);
  if (problem) throw new InputError("sizeGiB", problem);
  const isDevice = diskTypeOf(volume.path) === "block";
  if (!isDevice && volume.format === format && sizeOf(volume, format) >= bytes) return volume;
  const live = (await attachmentsOf(host, [volume.path])).find(({ liveDisk }) => liveDisk !== undefined);
  if (!isDevice) await grow(host, volume, format, bytes, live);
  else if (live?.liveDisk !== undefined) await resizeLive(host, live.domain, live.liveDisk, volume.fileBytes);
  return currentVolume(host, ref);
}

/** Deletes the volume at this path if it is there, and then the base images in its pool that nothing needs. */
export async function deleteVolume(host: Host, path: string): Promise<void> {
  const pool = await findPool(host, posix.dirname(path));
  if (!pool) {
    host.operation.warn(`No pool holds ${path} any more. If the file is still there, delete it by hand.`);
    return;
  }
  const volume = await findVolume(host, pool, posix.basename(path));
  if (volume) await removeOwnVolume(host, pool, volume.ref);
  if (holdsFiles(pool))
    return removeUnusedBaseImages(host, pool, volume?.backing && posix.basename(volume.backing.path));
  const staging = await findPool(host, await stagingPoolOf(host));
  if (!staging?.active) return;
  const staged = await listedVolume(host, staging, stagedName(posix.basename(path)));
  if (staged) await removeVolume(host, staged);
  await removeUnusedBaseImages(host, staging);
}
