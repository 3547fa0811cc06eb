/**
 * A base image is an image in a pool, shared by the disks that are made from it. It is uploaded, used and removed
 * only under the lock on its name, and an overlay exists before its maker releases that lock.
 */
import { posix } from "node:path";
import { untilAborted } from "../../lifecycle/abort";
import { messageOf } from "../../lifecycle/errors";
import type { Host } from "../host";
import { LibvirtError, type VolumeRef } from "../rpc";
import { attachmentsOf } from "./attachments";
import { type Lock, LOCK_INFIX, lockKey, withLock, withLockIfFree } from "./lock";
import { holdsFiles, listPools, type Pool, refreshPool } from "./pools";
import { fillVolume, type LocalFile } from "./transfer";
import {
  allocate,
  currentVolume,
  describeIfListed,
  describeVolume,
  findVolume,
  listVolumes,
  removeVolume,
  type Volume,
  type VolumeFormat,
} from "./volumes";

/** These names are found in users' pools: never change them. */
const baseName = (sha256: string, format: VolumeFormat): string => `pulumi-base-${sha256}.${format}`;
const isBaseName = (name: string): boolean => /^pulumi-base-[0-9a-f]{64}\.(qcow2|raw)$/.test(name);

/** The base image that a volume is, or is a lock on. */
function baseNamedBy({ name }: VolumeRef): string | undefined {
  const [locked = ""] = name.split(LOCK_INFIX);
  return isBaseName(locked) ? locked : undefined;
}

const BATCH_SIZE = 16;

/** Those of `names` that back no listed volume of the pool. A base image has the same file name by any path. */
async function withoutOverlays(
  host: Host,
  pool: Pool,
  names: string[],
  isCandidate: (backing: string) => boolean,
) {
  const left = new Set(names);
  const volumes = (await listVolumes(host, pool)).filter((ref) => baseNamedBy(ref) === undefined);
  while (left.size > 0 && volumes.length > 0) {
    const batch = await Promise.all(volumes.splice(0, BATCH_SIZE).map((ref) => describeVolume(host, ref)));
    for (const path of batch.map((volume) => volume?.backing?.path)) {
      if (path !== undefined && isCandidate(path)) left.delete(posix.basename(path));
    }
  }
  return [...left];
}

/** A stopped pool lists nothing, so it may hold an overlay. */
type Usage = "used" | "unused" | { stoppedPool: Pool };

async function usageOf(host: Host, base: Volume): Promise<Usage> {
  const pools = (await listPools(host)).filter(holdsFiles);
  // A path that is in no pool may lead to this base through a link.
  const otherFolders = pools.filter(({ name }) => name !== base.pool).map(({ folder }) => folder);
  const mayBeThisBase = (path: string) => !otherFolders.includes(posix.dirname(path));
  for (const pool of pools.filter(({ active }) => active)) {
    const unused = await refreshPool(host, pool)
      .then(() => withoutOverlays(host, pool, [base.name], mayBeThisBase))
      // libvirt stops a pool that it cannot read.
      .catch((error: unknown) => {
        if (!(error instanceof LibvirtError)) throw error;
      });
    if (unused?.length === 0) return "used";
    if (!unused) pool.active = false;
  }
  if ((await attachmentsOf(host, [base.path])).length > 0) return "used";
  const stopped = pools.filter(({ active }) => !active).map(({ name }) => name);
  const stoppedPool =
    stopped.length > 0 && (await listPools(host)).find(({ name }) => stopped.includes(name));
  return stoppedPool ? { stoppedPool } : "unused";
}

async function removeIfUnused(host: Host, pool: Pool, name: string, lock: Lock): Promise<void> {
  const base = await describeIfListed(host, pool, name);
  if (!base) return;
  const usage = await usageOf(host, base);
  if (usage === "used") return;
  if (usage !== "unused") {
    host.operation.warn(
      `Kept the image ${base.path}, since the pool "${usage.stoppedPool.name}" is stopped and may hold a disk that ` +
        "needs it. Start or undefine that pool, and the image goes with the next disk that is deleted.",
    );
    return;
  }
  await lock.confirm();
  await removeVolume(host, base.ref);
}

/** The file starts empty and its last bytes follow the check of its hash, so its size shows that it is whole. */
async function findOrUpload(
  host: Host,
  pool: Pool,
  name: string,
  image: LocalFile,
  lock: Lock,
): Promise<Volume> {
  const found = await findVolume(host, pool, name);
  if (found?.fileBytes === image.sizeBytes) return found;
  if (found && (await usageOf(host, found)) === "used") {
    throw new Error(
      `The image ${found.path} has ${found.fileBytes} bytes where ${image.sizeBytes} were uploaded, so something ` +
        "has written to it. Other disks are backed by it, so it was left as it is. Use another pool.",
    );
  }
  await lock.confirm();
  if (found) await removeVolume(host, found.ref);
  const ref = await allocate(host, pool, name, "raw", 0);
  try {
    await fillVolume(host, ref, image);
  } catch (error) {
    // The next upload replaces what is left, and the next delete removes it.
    await lock
      .confirm()
      .then(() => removeVolume(host.forCleanup(), ref))
      .catch(() => undefined);
    throw error;
  }
  return currentVolume(host, ref);
}

const warnOfLeftover = (host: Host) => (error: unknown) =>
  host.operation.warn(`An image that is no longer needed may be left in its pool: ${messageOf(error)}`);

/** An operation that holds the lock on a base image or waits for it, and those of this run that share it. */
interface SharedLock {
  /** Nothing if that operation failed before the image was complete. */
  ready: Promise<[Volume, Lock] | undefined>;
  uses: Promise<Volume | undefined>[];
}

const sharedLocks = new Map<string, SharedLock>();

/** Gives `use` the image as a complete base image, which stays afterwards only if some volume is backed by it. */
export function withBaseImage(
  host: Host,
  pool: Pool,
  image: LocalFile & { sha256: string },
  format: VolumeFormat,
  use: (base: Volume, lock: Lock) => Promise<Volume>,
): Promise<Volume> {
  const name = baseName(image.sha256, format);
  const key = lockKey(host, pool, name);
  let share: (ready: [Volume, Lock] | undefined) => void = () => undefined;
  const shared: SharedLock = { ready: new Promise((resolve) => (share = resolve)), uses: [] };
  if (!sharedLocks.has(key)) sharedLocks.set(key, shared);
  function stopSharing() {
    if (sharedLocks.get(key) === shared) sharedLocks.delete(key);
    share(undefined);
  }
  return withLock(host, pool, name, async (lock) => {
    let made: Volume | undefined;
    try {
      const base = await host.retryOnLostReply(() => findOrUpload(host, pool, name, image, lock));
      share([base, lock]);
      return (made = await use(base, lock));
    } finally {
      stopSharing();
      const others = await Promise.all(shared.uses.map((other) => other.catch(() => undefined)));
      if (![made, ...others].some((volume) => volume?.backing) && !lock.hasWaiters()) {
        await removeIfUnused(made ? host : host.forCleanup(), pool, name, lock).catch(warnOfLeftover(host));
      }
    }
  }).finally(stopSharing);
}

/** The same for a `use` that is quick, which runs under another operation's lock if there is one. */
export async function withSharedBaseImage(...args: Parameters<typeof withBaseImage>): Promise<Volume> {
  const [host, pool, image, format, use] = args;
  const shared = sharedLocks.get(lockKey(host, pool, baseName(image.sha256, format)));
  if (!shared) return withBaseImage(...args);
  host.operation.progress("waiting for another disk with the same image");
  const using = untilAborted(shared.ready, host.operation.signal).then((ready) => ready && use(...ready));
  shared.uses.push(using);
  return (await using) ?? withSharedBaseImage(...args);
}

/**
 * Removes the pool's unused base images, and the partial ones and locks that interrupted runs left.
 * @param released The base image of a volume that was just deleted, whose lock is worth waiting for.
 */
export async function removeUnusedBaseImages(host: Host, pool: Pool, released?: string): Promise<void> {
  const names = (await listVolumes(host, pool)).map(baseNamedBy).filter((name) => name !== undefined);
  const isInPool = (path: string) => posix.dirname(path) === pool.folder;
  for (const name of await withoutOverlays(host, pool, names, isInPool)) {
    const locking = name === released ? withLock : withLockIfFree;
    await locking(host, pool, name, (lock) => removeIfUnused(host, pool, name, lock));
  }
}
