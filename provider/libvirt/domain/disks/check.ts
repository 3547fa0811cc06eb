/** What can be refused of a VM's disks before anything changes. */
import type { Host } from "../../host";
import { attachmentsOf, checkPool, diskTypeOf, holdsFiles, isHostImage, stagingPoolOf } from "../../storage";
import type { Inputs } from "../fields";
import { checkImageFits, peekDiskImage, withDiskImage } from "./images";
import { asMadeIn, cloneFor, diskError, emptySize, type NamedDisk, namedDisks } from "./list";
import { findExistingVolume } from "./plan";

export function checkDisks(inputs: Inputs): void {
  const disks = namedDisks(inputs);
  for (const disk of disks) {
    const { volume, image } = disk;
    const first = disks.findIndex(({ name }) => name === disk.name);
    if (first < disk.index) {
      throw diskError(
        disk,
        "name",
        `is the same as that of disks[${first}]. Give each disk a name of its own.`,
      );
    }
    const extra = (["image", "checksum", "sizeGiB", "clone"] as const).find((key) => disk[key] !== undefined);
    if (volume !== undefined && extra) {
      throw diskError(disk, extra, "cannot be set with volume, which is attached as it is. Leave one out.");
    }
    if (disk.checksum !== undefined && (image === undefined || isHostImage(image))) {
      throw diskError(disk, "checksum", "only applies to an image from a URL or a local file. Leave it out.");
    }
    if (disk.clone === "overlay" && disk.format === "raw") {
      throw diskError(disk, "clone", 'cannot be "overlay" for a raw disk. Use "full", or format: "qcow2".');
    }
  }
}

export async function checkNewDisk(host: Host, listed: NamedDisk, poolIsKnown: boolean): Promise<boolean> {
  const hasPool = poolIsKnown || listed.poolField.length > 1;
  if (listed.volume !== undefined) {
    if (hasPool || listed.volume.includes("/")) await findExistingVolume(host, listed, checkPool);
    return false;
  }
  const pool = hasPool ? await checkPool(host, listed.pool, listed.poolField) : undefined;
  const disk = asMadeIn(pool, listed);
  if (disk.image === undefined) {
    emptySize(disk);
    return false;
  }
  const image = await peekDiskImage(host, disk);
  checkImageFits(disk, image);
  if (pool && !holdsFiles(pool) && !isHostImage(disk.image))
    await checkPool(host, await stagingPoolOf(host), "pool");
  // A pool that is not known yet may be one that makes no overlays.
  const backing = "volume" in image && hasPool && cloneFor(disk) === "overlay" ? image.volume : undefined;
  if (backing && diskTypeOf(backing.path) === "network")
    throw diskError(disk, "image", 'is in Ceph, so no file can be an overlay on it. Set clone: "full".');
  const attachments = await attachmentsOf(host, backing ? [backing.path] : []);
  const writer = attachments.find(({ exclusive }) => exclusive)?.domain;
  if (writer) {
    const problem = `is a disk of the VM ${writer.name}, whose writes would corrupt an overlay on it. Set clone: "full".`;
    throw diskError(disk, "image", problem);
  }
  return image.format !== "iso";
}

/**
 * The old disks are left alone, since the URL of an image may have gone.
 * @returns Whether qemu-nbd could seed one of the new ones.
 */
export async function checkNewDisks(host: Host, known: Inputs, poolIsKnown: boolean, olds: Inputs = {}) {
  const isNew = (disk: NamedDisk) =>
    !namedDisks(olds).some(({ name, volume }) => name === disk.name && volume === disk.volume);
  const disks = namedDisks(known).filter(isNew);
  return (await Promise.all(disks.map((disk) => checkNewDisk(host, disk, poolIsKnown)))).includes(true);
}

/** Fetching an image puts it in the cache, so an old VM is not deleted for one that fails its checksum. */
export async function fetchImages(host: Host, inputs: Inputs): Promise<void> {
  for (const disk of namedDisks(inputs)) {
    if (disk.image !== undefined && !isHostImage(disk.image))
      await withDiskImage(host, disk, () => Promise.resolve());
  }
}
