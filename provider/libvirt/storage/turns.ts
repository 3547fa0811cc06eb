/**
 * Lets one operation at a time, of any run on any machine, work on a name in a pool.
 *
 * libvirt has no locks to lend, so a claim is an empty volume. An operation makes one and then lists the pool:
 * of two that do so at once, at least one sees the other's and steps back. A live claim is touched every few
 * seconds. Its age is judged against a fresh one's, so only the host's clock matters.
 */
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Host, persistently } from "../host";
import { isLibvirtError, type VolumeRef } from "../rpc";
import { untilAborted } from "../../lifecycle/abort";
import type { Pool } from "./pools";
import { volumeCalls } from "./procedures";
import {
  allocate,
  currentVolume,
  describeVolume,
  listedVolume,
  listVolumes,
  removeVolume,
  volumeXml,
} from "./volumes";

export const CLAIM_MARK = ".lock-";
const TOUCH_MS = 3000;
const ABANDONED_AFTER_SECONDS = 30;

export interface Turn {
  /** Throws if this operation stalled for so long that another took over. */
  confirm(): Promise<void>;
  /** Whether no other operation of this run is waiting. */
  isLast(): boolean;
}

async function hasRival(host: Host, pool: Pool, subject: string, own: VolumeRef): Promise<boolean> {
  const isRival = ({ name }: VolumeRef) => name.startsWith(subject + CLAIM_MARK) && name !== own.name;
  const rivals = (await listVolumes(host, pool)).filter(isRival);
  if (rivals.length === 0) return false;
  const now = (await currentVolume(host, own)).modifiedAt;
  for (const ref of rivals) {
    const rival = await describeVolume(host, ref);
    if (rival && now - rival.modifiedAt < ABANDONED_AFTER_SECONDS) return true;
    await removeVolume(host, ref);
  }
  return false;
}

/** A claim that cannot be withdrawn lapses by itself. */
async function withdraw(host: Host, pool: Pool, name: string): Promise<void> {
  const cleanup = host.forCleanup();
  await listedVolume(cleanup, pool, name)
    .then((ref) => ref && removeVolume(cleanup, ref))
    .catch(() => undefined);
}

async function tryToClaim(host: Host, pool: Pool, subject: string): Promise<VolumeRef | undefined> {
  return persistently(async () => {
    const name = subject + CLAIM_MARK + randomBytes(6).toString("hex");
    let won = false;
    try {
      const own = await allocate(host, pool, volumeXml(name, "raw", 0));
      won = !(await hasRival(host, pool, subject, own));
      return won ? own : undefined;
    } finally {
      if (!won) await withdraw(host, pool, name);
    }
  });
}

async function holding<T>(
  host: Host,
  pool: Pool,
  claim: VolumeRef,
  queue: Queue,
  work: (turn: Turn) => Promise<T>,
) {
  let touches = 0;
  let touching = Promise.resolve();
  const touch = async () => {
    try {
      await host.forCleanup().call(volumeCalls.resize, { volume: claim, bytes: ++touches, flags: 0 });
    } catch (error) {
      if (!isLibvirtError(error, "noVolume")) throw error;
      throw new Error(
        `This run stalled, and another took over its work in the pool "${pool.name}". Run it again.`,
      );
    }
  };
  const confirm = () => (touching = touching.then(touch, touch));
  const timer = setInterval(() => void confirm().catch(() => undefined), TOUCH_MS);
  try {
    return await work({ confirm, isLast: () => queue.length === 1 });
  } finally {
    clearInterval(timer);
    await withdraw(host, pool, claim.name);
  }
}

/** The operations of this process line up here, which spares them the claims' trial and error. */
interface Queue {
  length: number;
  end: Promise<unknown>;
}

const queues = new Map<string, Queue>();

function queueFor(host: Host, pool: Pool, subject: string): Queue {
  const key = JSON.stringify([host.location.key, pool.ref.uuid, subject]);
  const queue = queues.get(key) ?? { length: 0, end: Promise.resolve() };
  queues.set(key, queue);
  return queue;
}

async function inLine<T>(host: Host, queue: Queue, work: () => Promise<T>): Promise<T> {
  if (queue.length++ > 0) host.operation.progress("waiting for another disk with the same image");
  const ahead = queue.end;
  const result = untilAborted(ahead, host.operation.signal)
    .then(work)
    .finally(() => queue.length--);
  queue.end = Promise.allSettled([ahead, result]).then(() => undefined);
  return result;
}

export function takeTurn<T>(
  host: Host,
  pool: Pool,
  subject: string,
  work: (turn: Turn) => Promise<T>,
): Promise<T> {
  const queue = queueFor(host, pool, subject);
  return inLine(host, queue, async () => {
    for (;;) {
      const claim = await tryToClaim(host, pool, subject);
      if (claim) return holding(host, pool, claim, queue, work);
      host.operation.progress(`waiting for another run, which is working on ${subject}`);
      await sleep(100 + Math.random() * 400, undefined, { signal: host.operation.signal });
    }
  });
}

/** Does nothing if it would have to wait. */
export async function takeTurnIfFree(
  host: Host,
  pool: Pool,
  subject: string,
  work: (turn: Turn) => Promise<void>,
) {
  const queue = queueFor(host, pool, subject);
  if (queue.length > 0) return;
  await inLine(host, queue, async () => {
    const claim = await tryToClaim(host, pool, subject);
    if (claim) await holding(host, pool, claim, queue, work);
  });
}
