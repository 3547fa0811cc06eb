/**
 * Lets one operation at a time, of any run on any machine, work on a name in a pool.
 *
 * libvirt offers its clients no locks, so a lock is an empty volume. An operation makes one and then lists the
 * pool: of two that do so at once, at least one sees the other's and backs off. A lock in use is touched every
 * few seconds. Its age is measured against a new one's, so only the host's clock matters. Only pools of
 * files have locks, since only they hold base images.
 */
import { randomBytes } from "node:crypto";
import { untilAborted } from "../../lifecycle/abort";
import { retry } from "../../lifecycle/retry";
import type { Host } from "../host";
import { isLibvirtError, type VolumeRef } from "../rpc";
import { volumeCalls } from "./api";
import type { Pool } from "./pools";
import { allocate, currentVolume, describeVolume, listedVolume, listVolumes, removeVolume } from "./volumes";

/** Other releases take the same locks: never change these three. */
export const LOCK_INFIX = ".lock-";
const TOUCH_MS = 3000;
const STALE_AFTER_SECONDS = 30;

/** libvirt refuses a size below the room that the file takes, and on ZFS even an empty file takes some. */
const TOUCH_BYTES = 2 ** 20;

export interface Lock {
  /** Throws if this operation stalled for so long that another took over. */
  confirm(): Promise<void>;
  /** Whether another operation of this run is waiting for it. */
  hasWaiters(): boolean;
}

class LockedError extends Error {}

/** Removes the stale locks that it meets. */
async function refuseIfLocked(host: Host, pool: Pool, name: string, own: VolumeRef): Promise<void> {
  const isOther = (ref: VolumeRef) => ref.name.startsWith(name + LOCK_INFIX) && ref.name !== own.name;
  const others = (await listVolumes(host, pool)).filter(isOther);
  if (others.length === 0) return;
  const now = (await currentVolume(host, own)).modifiedAt;
  for (const ref of others) {
    const other = await describeVolume(host, ref);
    if (other && now - other.modifiedAt < STALE_AFTER_SECONDS) throw new LockedError();
    await removeVolume(host, ref);
  }
}

/** A lock that cannot be removed goes stale by itself. */
async function release(host: Host, pool: Pool, lockName: string): Promise<void> {
  const cleanup = host.forCleanup();
  await listedVolume(cleanup, pool, lockName)
    .then((ref) => ref && removeVolume(cleanup, ref))
    .catch(() => undefined);
}

function acquire(host: Host, pool: Pool, name: string): Promise<VolumeRef> {
  return host.retryOnLostReply(async () => {
    const lockName = name + LOCK_INFIX + randomBytes(6).toString("hex");
    try {
      const own = await allocate(host, pool, lockName, "raw", 0);
      await refuseIfLocked(host, pool, name, own);
      return own;
    } catch (error) {
      await release(host, pool, lockName);
      throw error;
    }
  });
}

/** Returns a function that updates the lock's time of modification, one call after another. */
function toucherOf(host: Host, volume: VolumeRef): () => Promise<void> {
  let bytes = 0;
  let last = Promise.resolve();
  const touch = async () => {
    try {
      await host.forCleanup().call(volumeCalls.resize, { volume, bytes: (bytes += TOUCH_BYTES), flags: 0 });
    } catch (error) {
      if (!isLibvirtError(error, "noVolume")) throw error;
      throw new Error(
        `This run stalled, and another took over its work in the pool "${volume.pool}". Run it again.`,
      );
    }
  };
  return () => (last = last.then(touch, touch));
}

/** The operations of this process queue here, so that only one of them at a time competes on the host. */
const queues = new Map<string, { length: number; end: Promise<unknown> }>();

export const lockKey = (host: Host, pool: Pool, name: string): string =>
  JSON.stringify([host.location.key, pool.ref.uuid, name]);

function queueFor(host: Host, pool: Pool, name: string) {
  const key = lockKey(host, pool, name);
  const queue = queues.get(key) ?? { length: 0, end: Promise.resolve() };
  queues.set(key, queue);
  return queue;
}

export function withLock<T>(
  host: Host,
  pool: Pool,
  name: string,
  work: (lock: Lock) => Promise<T>,
  attempts = Infinity,
): Promise<T> {
  const { operation } = host;
  const queue = queueFor(host, pool, name);
  const run = async () => {
    const volume = await retry(() => acquire(host, pool, name), {
      signal: operation.signal,
      attempts,
      retryIf: (error) => error instanceof LockedError,
      // Two runs that both backed off must not come back together, however long they have waited.
      delayMs: () => Math.random() * 400,
      maxPauseMs: 100,
      onRetry: () => operation.progress(`waiting for another run, which is working on ${name}`),
    });
    const confirm = toucherOf(host, volume);
    const timer = setInterval(() => void confirm().catch(() => undefined), TOUCH_MS);
    try {
      return await work({ confirm, hasWaiters: () => queue.length > 1 });
    } finally {
      clearInterval(timer);
      await release(host, pool, volume.name);
    }
  };
  if (queue.length++ > 0) operation.progress("waiting for another disk with the same image");
  const result = untilAborted(queue.end, operation.signal)
    .then(run)
    .finally(() => queue.length--);
  queue.end = Promise.allSettled([queue.end, result]).then(() => undefined);
  return result;
}

/** Does nothing if it would have to wait. */
export async function withLockIfFree(
  host: Host,
  pool: Pool,
  name: string,
  work: (lock: Lock) => Promise<void>,
) {
  if (queueFor(host, pool, name).length > 0) return;
  await withLock(host, pool, name, work, 1).catch((error: unknown) => {
    if (!(error instanceof LockedError)) throw error;
  });
}
