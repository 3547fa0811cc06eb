/** Making, growing and deleting the volumes that hold users' data. Each call outlasts a lost connection. */
import { posix } from "node:path";
import pLimit from "p-limit";
import type { Format, Image } from "../../images";
import { formatBytes } from "../../images/size";
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import type { Host } from "../host";
import type { VolumeRef } from "../rpc";
import { resizeLive } from "../vms";
import { volumeCalls } from "./api";
import { type Attachment, attachmentsOf } from "./attachments";
import { removeUnusedBaseImages, withBaseImage } from "./base-images";
import type { HostImage } from "./host-images";
import type { Lock } from "./lock";
import { findPool, type Pool, refreshPool } from "./pools";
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
  image: Image | HostImage;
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
    if (existing) await removeVolume(host, existing);
    const ref = await start();
    try {
      await finish?.(ref);
      return await currentVolume(host, ref);
    } catch (error) {
      await removeVolume(host.forCleanup(), ref).catch(() => undefined);
      throw error;
    }
  });
}

export function createEmpty(host: Host, volume: NewVolume & { sizeBytes: number }): Promise<Volume> {
  return createOrRollBack(host, volume, () =>
    allocate(host, volume.pool, volume.name, volume.format, volume.sizeBytes),
  );
}

/** A volume whose file is `content`, which is in `format` already. */
export function createWithContent(host: Host, volume: NewVolume, content: Content): Promise<Volume> {
  return createOrRollBack(
    host,
    volume,
    () => allocate(host, volume.pool, volume.name, "raw", 0),
    (ref) => fillVolume(host, ref, content),
  );
}

/** How QEMU is to read an image. An ISO image is a raw one. */
export function formatOfImage(format: Format, field: Path | string): VolumeFormat {
  if (format === "qcow2") return format;
  if (format === "raw" || format === "iso") return "raw";
  throw new InputError(field, `is a ${format} image. Convert it with \`qemu-img convert -O qcow2\`.`);
}

async function copy(host: Host, volume: FromImage, source: Volume, format: VolumeFormat): Promise<VolumeRef> {
  // libvirt reads the source in the format that it believes it to have.
  const { ref } = await requireFormat(host, source, format);
  const xml = volumeXml(volume.name, volume.format, volume.image.virtualSizeBytes);
  const limit = copyLimits.get(host.uri) ?? pLimit(2);
  copyLimits.set(host.uri, limit);
  host.operation.progress(`copying the image to ${volume.name}`);
  return (
    await limit(() => host.call(volumeCalls.copy, { pool: volume.pool.ref, xml, source: ref, flags: 0 }))
  ).volume;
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
  const createFrom = (source: Volume, lock?: Lock) =>
    clone === "overlay"
      ? createOrRollBack(
          host,
          volume,
          () => allocate(host, pool, name, "qcow2", sizeBytes, { path: source.path, format }),
          async () => lock?.confirm(),
        )
      : createOrRollBack(
          host,
          volume,
          () => copy(host, volume, source, format),
          async (ref) => grow(host, await currentVolume(host, ref), volume.format, sizeBytes),
        );
  return "volume" in image ? createFrom(image.volume) : withBaseImage(host, pool, image, format, createFrom);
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
  else if (format === "raw") await writeVolume(host, volume.ref, Buffer.alloc(1), bytes - 1);
  else await host.call(volumeCalls.resize, { volume: volume.ref, bytes, flags: 0 });
}

/** Never shrinks. A running VM that has the volume is told, so its guest sees the new size at once. */
export async function growVolume(
  host: Host,
  { ref }: Volume,
  format: VolumeFormat,
  bytes: number,
): Promise<Volume> {
  const volume = await currentVolume(host, ref);
  if (volume.format === format && sizeOf(volume, format) >= bytes) return volume;
  const live = (await attachmentsOf(host, [volume.path])).find(({ liveDisk }) => liveDisk !== undefined);
  await grow(host, volume, format, bytes, live);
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
  if (volume) await removeVolume(host, volume.ref);
  await removeUnusedBaseImages(host, pool, volume?.backing && posix.basename(volume.backing.path));
}
