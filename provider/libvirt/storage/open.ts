/** Getting a pool ready for use: `checkPool` says in a preview what `openPool` will do. */
import { createHash } from "node:crypto";
import { posix } from "node:path";
import { InputError, UncertainError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import { retry } from "../../lifecycle/retry";
import type { Host } from "../host";
import { isLibvirtError, LibvirtError } from "../rpc";
import { element, renderXml, type XmlElement } from "../xml";
import { poolCalls } from "./api";
import {
  DEFAULT_POOL,
  findPool,
  folderFor,
  holdsFiles,
  isFolder,
  listPools,
  type Pool,
  StoppedPoolError,
  takesVolumes,
} from "./pools";

/** `checkPool` in a preview. Otherwise `openPool`, since only a started pool proves that a volume is missing. */
export type PoolFinder = typeof checkPool;

/** A pool of any type can be read, and volumes are made only in some. */
type Use = "read" | "write";

const BUILD_ITS_FOLDER = 1;

/** Every run chooses the same name, so two that define the pool at once end with one. */
function nameFor(reference: string, folder: string): string {
  if (reference === DEFAULT_POOL) return reference;
  const hash = createHash("sha256").update(folder).digest("hex").slice(0, 8);
  return `pulumi-${posix
    .basename(folder)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40)}-${hash}`;
}

/** `undefined` is a pool that can be defined. */
async function usablePool(host: Host, reference: string, field: Path | string, use: Use) {
  const pool = await findPool(host, reference);
  if (pool && use === "write" && !takesVolumes(pool)) {
    throw new InputError(
      field,
      `the pool "${pool.name}" has type ${pool.type}. Volumes are made only in pools of type dir, fs, netfs, logical, zfs or rbd.`,
    );
  }
  if (pool || folderFor(host, reference)?.startsWith("/")) return pool;
  const names = (await listPools(host)).filter(takesVolumes).map(({ name }) => name);
  throw new InputError(
    field,
    `${host.location.label} has no pool "${reference}". ${names.length > 0 ? `Use one of ${names.sort().join(", ")}, or give` : "Give"} ` +
      "the path of a folder, such as /var/lib/libvirt/images, to have a pool defined for it.",
  );
}

/** Proves that the pool can be used, and changes nothing. `undefined` is a pool that is yet to be defined. */
export async function checkPool(
  host: Host,
  reference: string,
  field: Path | string,
  use: Use = "write",
): Promise<Pool | undefined> {
  const pool = await usablePool(host, reference, field, use);
  if (pool && !pool.active) host.operation.warn(`The pool "${pool.name}" is stopped, and will be started.`);
  if (!pool && !isFolder(reference)) {
    host.operation.warn(
      `The host has no pool "${reference}". It will be made in ${folderFor(host, reference)}, and never deleted.`,
    );
  }
  return pool;
}

function poolXml(name: string, folder: string, uuid?: string): XmlElement {
  return element(
    "pool",
    { type: "dir" },
    element("name", {}, name),
    uuid && element("uuid", {}, uuid),
    element("target", {}, element("path", {}, folder)),
  );
}

/** Whether it may be one that an earlier `startOrDefine` did not finish. The user's `default` is left as it is. */
async function mayBeUnfinished(host: Host, found: Pool, name: string, folder: string): Promise<boolean> {
  if (found.name !== name || found.folder !== folder) return false;
  return name !== DEFAULT_POOL || !(await host.call(poolCalls.isPersistent, { pool: found.ref })).persistent;
}

async function startOrDefine(host: Host, reference: string, field: Path | string, use: Use): Promise<Pool> {
  const found = await usablePool(host, reference, field, use);
  if (found && !found.active) await host.call(poolCalls.start, { pool: found.ref, flags: 0 });
  const folder = folderFor(host, reference) ?? "";
  const name = nameFor(reference, folder);
  if (found && !(await mayBeUnfinished(host, found, name, folder))) return { ...found, active: true };
  // It is started before it is defined, so that a folder which cannot be used leaves nothing behind.
  const pool =
    found?.ref ??
    (await host.call(poolCalls.startNew, { xml: renderXml(poolXml(name, folder)), flags: BUILD_ITS_FOLDER }))
      .pool;
  if (!(await host.call(poolCalls.autostart, { pool })).autostart) {
    await host.call(poolCalls.define, { xml: renderXml(poolXml(name, folder, pool.uuid)), flags: 0 });
    await host.call(poolCalls.setAutostart, { pool, autostart: true });
  }
  return { ref: pool, name, type: "dir", folder, active: true, xml: poolXml(name, folder, pool.uuid) };
}

/** Starts the pool if it is stopped, and defines it if it is a new folder or a missing `default`. */
export async function openPool(
  host: Host,
  reference: string,
  field: Path | string,
  use: Use = "write",
): Promise<Pool> {
  // Another run may be starting or defining the same pool.
  const retryIf = (error: unknown) =>
    error instanceof UncertainError || isLibvirtError(error, "operationFailed", "operationInvalid", "noPool");
  const options = { signal: host.operation.signal, attempts: 6, maxPauseMs: 250, retryIf };
  try {
    return await retry(() => startOrDefine(host, reference, field, use), options);
  } catch (cause) {
    if (!(cause instanceof LibvirtError)) throw cause;
    throw new InputError(field, `the pool cannot be started: ${cause.reason}`, { cause });
  }
}

/** Runs `read`, and again if it met a stopped pool that `findPool` then starts. A preview gets `undefined`. */
export async function startingPool<T>(
  host: Host,
  findPool: PoolFinder,
  field: Path | string,
  read: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof StoppedPoolError)) throw error;
    return (await findPool(host, error.pool.name, field, "read"))?.active ? read() : undefined;
  }
}

/** The pool of files through which images reach a pool that holds none. */
export async function stagingPoolOf(host: Host): Promise<string> {
  const pool = await findPool(host, DEFAULT_POOL);
  return pool && !holdsFiles(pool) ? (folderFor(host, DEFAULT_POOL) ?? DEFAULT_POOL) : DEFAULT_POOL;
}
