/** Storage pools. An input names one by its name, or by the path of its folder. */
import { homedir } from "node:os";
import { posix } from "node:path";
import { retry } from "../../lifecycle/retry";
import type { Host } from "../host";
import { type ErrorKind, ignoring, isLibvirtError, type LibvirtError, type PoolRef } from "../rpc";
import { parseUri } from "../transport/uri";
import { findAll, parseXml, textAt, type XmlElement } from "../xml";
import { poolCalls } from "./api";

export interface Pool {
  ref: PoolRef;
  name: string;
  /** Such as `dir` or `logical`. */
  type: string;
  /** What its volumes' paths start with. For Ceph that is `rbd:POOL`, as QEMU spells it. */
  folder: string | undefined;
  active: boolean;
  xml: XmlElement;
}

export const DEFAULT_POOL = "default";
export const RBD = "rbd:";
const LISTS = { all: 0, stopped: 1, rbd: 1 << 14 };

export const holdsFiles = ({ type }: Pool): boolean => ["dir", "fs", "netfs"].includes(type);
export const holdsDevices = ({ type }: Pool): boolean => type === "logical" || type === "zfs";
export const takesVolumes = (pool: Pool): boolean =>
  holdsFiles(pool) || holdsDevices(pool) || pool.type === "rbd";
export const isFolder = (reference: string): boolean =>
  reference.startsWith("/") || reference.startsWith(RBD);
const normalize = (folder: string): string => (folder.startsWith(RBD) ? folder : posix.resolve("/", folder));

/** Whether two references are spellings of one name or one folder. */
export function isSamePool(a: string, b: string): boolean {
  return isFolder(a) && isFolder(b) ? normalize(a) === normalize(b) : a === b;
}

/**
 * The folder that a reference gives. For `default` it is the one that virt-install chooses, which for a session
 * is in a home folder, and so is known only on this machine.
 */
export function folderFor(host: Host, reference: string): string | undefined {
  if (reference !== DEFAULT_POOL) return isFolder(reference) ? normalize(reference) : undefined;
  if (host.location.key.session === undefined) return "/var/lib/libvirt/images";
  const isLocal = parseUri(host.uri).transport === "unix";
  return isLocal ? posix.join(homedir(), ".local/share/libvirt/images") : undefined;
}

export async function describePool(host: Host, ref: PoolRef): Promise<Pool | undefined> {
  const replies = await Promise.all([
    host.call(poolCalls.xml, { pool: ref, flags: 0 }),
    host.call(poolCalls.isActive, { pool: ref }),
  ]).catch(ignoring("noPool"));
  if (!replies) return undefined;
  const [{ xml }, { active }] = replies;
  const root = parseXml(xml);
  const { type = "" } = root.attributes;
  const path = type === "rbd" ? RBD + textAt(root, "source/name") : textAt(root, "target/path");
  return { ref, name: ref.name, type, folder: path && normalize(path), active, xml: root };
}

export async function listPools(host: Host, which: keyof typeof LISTS = "all"): Promise<Pool[]> {
  const { pools } = await host.call(poolCalls.list, {
    wanted: 1,
    flags: LISTS[which],
  });
  return (await Promise.all(pools.map((ref) => describePool(host, ref)))).filter(
    (pool) => pool !== undefined,
  );
}

/** libvirt lets one pool have a folder, so where no pool is named `default`, the one in its folder stands in. */
export async function findPool(host: Host, reference: string): Promise<Pool | undefined> {
  if (!isFolder(reference)) {
    const found = await host.call(poolCalls.lookupByName, { name: reference }).catch(ignoring("noPool"));
    if (found) return describePool(host, found.pool);
  }
  const folder = folderFor(host, reference);
  if (folder === undefined) return undefined;
  const matching = (await listPools(host)).filter((pool) => pool.folder === folder);
  const monitors = matching.map(({ xml }) =>
    findAll(xml, "source/host").map(({ attributes }) => attributes.name),
  );
  if (folder.startsWith(RBD) && monitors.some((some) => !some.some((one) => monitors[0]?.includes(one)))) {
    throw new Error(
      `The pools ${matching.map(({ name }) => name).join(" and ")} are both ${folder}, on different monitors, so ` +
        "their volumes cannot be told apart. Undefine one of them.",
    );
  }
  return matching.find(({ active }) => active) ?? matching[0];
}

/** A stopped pool lists nothing, which must never be taken for "not found". */
export class StoppedPoolError extends Error {
  constructor(readonly pool: Pool) {
    super(
      `The pool "${pool.name}" is stopped, so its volumes cannot be seen. Start it with \`virsh pool-start\`.`,
    );
  }
}

export function requireActive(pool: Pool): void {
  if (!pool.active) throw new StoppedPoolError(pool);
}

/** The daemon's messages may be translated, so the kind of error has to tell that it is busy. */
export async function retryWhileBusy(
  host: Host,
  busy: ErrorKind,
  work: () => Promise<unknown>,
): Promise<void> {
  await retry(work, {
    signal: host.operation.signal,
    attempts: Infinity,
    maxPauseMs: 500,
    retryIf: (error) => isLibvirtError(error, busy),
    onRetry: (error) => host.operation.progress(`waiting: ${(error as LibvirtError).reason}`),
  });
}

/** Has libvirt read the pool's folder again, which it refuses to do while it is making a volume there. */
export function refreshPool(host: Host, pool: Pool): Promise<void> {
  // A scan that fails with the same kind of error stops the pool, and the next attempt then says so.
  return retryWhileBusy(host, "internal", () => host.call(poolCalls.refresh, { pool: pool.ref, flags: 0 }));
}
