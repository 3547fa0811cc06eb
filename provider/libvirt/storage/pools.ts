/** Storage pools. An input names one by its name, or by the path of its folder. */
import { createHash } from "node:crypto";
import { posix } from "node:path";
import { InputError, UncertainError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import { retry } from "../../lifecycle/retry";
import type { Host } from "../host";
import { type ErrorKind, ignoring, isLibvirtError, LibvirtError, type PoolRef } from "../rpc";
import { element, parseXml, renderXml, textAt } from "../xml";
import { poolCalls } from "./api";

export interface Pool {
  ref: PoolRef;
  name: string;
  /** Such as `dir` or `logical`. */
  type: string;
  folder: string | undefined;
  active: boolean;
}

const BUILD_ITS_FOLDER = 1;

export const holdsFiles = ({ type }: Pool): boolean => ["dir", "fs", "netfs"].includes(type);
export const isFolder = (reference: string): boolean => reference.startsWith("/");
const normalize = (folder: string): string => posix.resolve("/", folder);

/** Whether two references are spellings of one name or one folder. */
export function isSamePool(a: string, b: string): boolean {
  return isFolder(a) && isFolder(b) ? normalize(a) === normalize(b) : a === b;
}

/** Every run chooses the same name, so two that define the pool at once end with one. */
function poolNameFor(folder: string): string {
  const hash = createHash("sha256").update(normalize(folder)).digest("hex").slice(0, 8);
  return `pulumi-${posix
    .basename(normalize(folder))
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40)}-${hash}`;
}

async function describe(host: Host, ref: PoolRef): Promise<Pool | undefined> {
  const replies = await Promise.all([
    host.call(poolCalls.xml, { pool: ref, flags: 0 }),
    host.call(poolCalls.isActive, { pool: ref }),
  ]).catch(ignoring("noPool"));
  if (!replies) return undefined;
  const [{ xml }, { active }] = replies;
  const root = parseXml(xml);
  const path = textAt(root, "target/path");
  return { ref, name: ref.name, type: root.attributes.type ?? "", folder: path && normalize(path), active };
}

export async function listPools(host: Host): Promise<Pool[]> {
  const { pools } = await host.call(poolCalls.list, { wanted: 1, flags: 0 });
  return (await Promise.all(pools.map((ref) => describe(host, ref)))).filter((pool) => pool !== undefined);
}

export async function findPool(host: Host, reference: string): Promise<Pool | undefined> {
  if (isFolder(reference)) {
    const matching = (await listPools(host)).filter(({ folder }) => folder === normalize(reference));
    return matching.find(({ active }) => active) ?? matching[0];
  }
  const found = await host.call(poolCalls.lookupByName, { name: reference }).catch(ignoring("noPool"));
  return found && describe(host, found.pool);
}

/** Proves that volumes can be made there, and changes nothing. `undefined` is a folder with no pool yet. */
export async function checkPool(
  host: Host,
  reference: string,
  field: Path | string,
): Promise<Pool | undefined> {
  const pool = await findPool(host, reference);
  if (pool && !holdsFiles(pool)) {
    throw new InputError(
      field,
      `the pool "${pool.name}" has type ${pool.type}. Volumes are made only in pools of type dir, fs or netfs.`,
    );
  }
  if (pool || isFolder(reference)) return pool;
  const names = (await listPools(host)).filter(holdsFiles).map(({ name }) => name);
  throw new InputError(
    field,
    `${host.location.label} has no pool "${reference}". ${names.length > 0 ? `Use one of ${names.sort().join(", ")}, or give` : "Give"} ` +
      "the path of a folder, such as /var/lib/libvirt/images, to have a pool defined for it.",
  );
}

function poolXml(folder: string, uuid?: string): string {
  return renderXml(
    element(
      "pool",
      { type: "dir" },
      element("name", {}, poolNameFor(folder)),
      uuid && element("uuid", {}, uuid),
      element("target", {}, element("path", {}, normalize(folder))),
    ),
  );
}

async function startOrDefine(host: Host, reference: string, field: Path | string): Promise<Pool> {
  const found = await checkPool(host, reference, field);
  if (found && !found.active) await host.call(poolCalls.start, { pool: found.ref, flags: 0 });
  if (found && !(isFolder(reference) && found.name === poolNameFor(reference)))
    return { ...found, active: true };
  // It is started before it is defined, so that a folder which cannot be used leaves nothing behind.
  const pool =
    found?.ref ??
    (await host.call(poolCalls.startNew, { xml: poolXml(reference), flags: BUILD_ITS_FOLDER })).pool;
  if (!(await host.call(poolCalls.autostart, { pool })).autostart) {
    await host.call(poolCalls.define, { xml: poolXml(reference, pool.uuid), flags: 0 });
    await host.call(poolCalls.setAutostart, { pool, autostart: true });
  }
  return { ref: pool, name: pool.name, type: "dir", folder: normalize(reference), active: true };
}

/** A pool that volumes can be made in: started if it is stopped, and defined if it is a new folder. */
export async function openPool(host: Host, reference: string, field: Path | string): Promise<Pool> {
  // Another run may be starting or defining the same pool.
  const retryIf = (error: unknown) =>
    error instanceof UncertainError || isLibvirtError(error, "operationFailed", "operationInvalid", "noPool");
  const options = { signal: host.operation.signal, attempts: 6, maxPauseMs: 250, retryIf };
  try {
    return await retry(() => startOrDefine(host, reference, field), options);
  } catch (cause) {
    if (!(cause instanceof LibvirtError)) throw cause;
    throw new InputError(field, `the pool cannot be started: ${cause.reason}`, { cause });
  }
}

/** A stopped pool lists nothing, which must never be taken for "not found". */
export function requireActive(pool: Pool): void {
  if (pool.active) return;
  throw new Error(
    `The pool "${pool.name}" is stopped, so its volumes cannot be seen. Start it with \`virsh pool-start\`.`,
  );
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
