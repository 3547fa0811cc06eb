/** The image that a disk starts as: a URL, a local file, or a volume on the host. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type ArrivingImage, type Image, peekImage, withImage } from "../../../images";
import type { Host } from "../../host";
import {
  bytesOfGiB,
  checkPool,
  downloadVolume,
  findHostImage,
  formatOfImage,
  type HostImage,
  isHostImage,
  openPool,
  startingPool,
} from "../../storage";
import { diskError, formatGiB, type NamedDisk } from "./list";

export type DiskImage = Image | HostImage;

export const imageField = ({ index }: NamedDisk) => ["disks", index, "image"];

/** The format and size of the image, as far as they can be told without fetching it. */
export async function peekDiskImage(
  host: Host,
  disk: NamedDisk,
  findPool = checkPool,
): Promise<Partial<DiskImage>> {
  const { image: location = "", checksum } = disk;
  const field = imageField(disk);
  if (!isHostImage(location)) return peekImage({ location, checksum }, host.operation, field);
  return (await startingPool(host, findPool, field, () => findHostImage(host, location, field))) ?? {};
}

/** Refuses a disk that cannot be made from such an image. */
export function checkImageFits(
  disk: NamedDisk,
  image: Partial<Pick<Image, "format" | "virtualSizeBytes">>,
): void {
  const { sizeGiB, bus } = disk;
  const { format, virtualSizeBytes: bytes } = image;
  if (format !== undefined) formatOfImage(format, imageField(disk));
  if (format === "iso" && sizeGiB !== undefined) {
    throw diskError(disk, "sizeGiB", "cannot be set for an ISO image, which becomes a CD-ROM. Leave it out.");
  }
  if (format === "iso" && bus === "virtio") {
    throw diskError(disk, "bus", 'cannot be "virtio" for an ISO image, which becomes a CD-ROM. Use "scsi".');
  }
  if (sizeGiB !== undefined && bytes !== undefined && bytesOfGiB(sizeGiB) < bytes) {
    const problem = `${sizeGiB} is smaller than the image's ${formatGiB(bytes)} GiB. Raise it, or leave it out.`;
    throw diskError(disk, "sizeGiB", problem);
  }
}

/**
 * Fetches the image, and refuses it if the disk cannot be made from it.
 * @param useArriving Is tried first while the image is being downloaded. A base image is named by its SHA-256, so
 * that must be the checksum.
 */
export async function withDiskImage<T>(
  host: Host,
  disk: NamedDisk,
  use: (image: DiskImage) => Promise<T>,
  useArriving?: (image: ArrivingImage & { sha256: string }) => Promise<T>,
) {
  const { image: location = "", checksum } = disk;
  function checkAndUse(image: DiskImage) {
    checkImageFits(disk, image);
    return use(image);
  }
  function checkAndUseArriving({ sha256, ...image }: ArrivingImage) {
    if (!useArriving || sha256 === undefined) return undefined;
    checkImageFits(disk, image);
    return useArriving({ ...image, sha256 });
  }
  const field = imageField(disk);
  if (!isHostImage(location))
    return withImage({ location, checksum }, host.operation, checkAndUse, field, checkAndUseArriving);
  const find = () => findHostImage(host, location, field);
  return checkAndUse((await startingPool(host, openPool, field, find)) ?? (await find()));
}

export async function withLocalCopy<T>(
  host: Host,
  image: DiskImage,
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
