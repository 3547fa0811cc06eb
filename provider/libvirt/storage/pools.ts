/** Storage pools. An input names one by its name, or by the path of its folder. */
import { createHash } from "node:crypto";
import { posix } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError, UncertainError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import { done, pending, type Progress, waitFor } from "../../lifecycle/wait";
import type { Host } from "../host";
import { ignoring, isLibvirtError, LibvirtError, type PoolRef } from "../rpc";
import { element, parseXml, renderXml, textAt } from "../xml";
import { poolCalls } from "./procedures";

export interface Pool {
  ref: PoolRef;
  name: string;
  /** libvirt's word, such as `dir` or `logical`. */
  type: string;
  folder: string | undefined;
  active: boolean;
}

const BUILD_ITS_FOLDER = 1;
const MOST_TRIES = 6;

export const holdsFiles = ({ type }: Pool): boolean => ["dir", "fs", "netfs"].includes(type);
export const isFolder = (reference: string): boolean => reference.startsWith("/");
const tidy = (folder: string): string => posix.resolve("/", folder);

/** Whether two references are spellings of one name or one folder. */
export function isSamePool(a: string, b: string): boolean {
  return isFolder(a) && isFolder(b) ? tidy(a) === tidy(b) : a === b;
}

/** Every run chooses the same name, so two that define the pool at once end with one. */
function poolNameFor(folder: string): string {
  const hash = createHash("sha256").update(tidy(folder)).digest("hex").slice(0, 8);
  return `pulumi-${posix
    .basename(tidy(folder))
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40)}-${hash}`;
}

async function describe(host: Host, ref: PoolRef): Promise<Pool | undefined> {
  const answers = await Promise.all([
    host.call(poolCalls.xml, { pool: ref, flags: 0 }),
    host.call(poolCalls.isActive, { pool: ref }),
  ]).catch(ignoring("noPool"));
  if (!answers) return undefined;
  const [{ xml }, { active }] = answers;
  const root = parseXml(xml);
  const path = textAt(root, "target/path");
  return { ref, name: ref.name, type: root.attributes.type ?? "", folder: path && tidy(path), active };
}

export async function listPools(host: Host): Promise<Pool[]> {
  const { pools } = await host.call(poolCalls.list, { wanted: 1, flags: 0 });
  return (await Promise.all(pools.map((ref) => describe(host, ref)))).filter((pool) => pool !== undefined);
}

export async function findPool(host: Host, reference: string): Promise<Pool | undefined> {
  if (isFolder(reference)) {
    const matching = (await listPools(host)).filter(({ folder }) => folder === tidy(reference));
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
      element("target", {}, element("path", {}, tidy(folder))),
    ),
  );
}

async function provide(host: Host, reference: string, field: Path | string): Promise<Pool> {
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
  return { ref: pool, name: pool.name, type: "dir", folder: tidy(reference), active: true };
}

/** A pool that volumes can be made in: started if it is stopped, and defined if it is a new folder. */
export async function openPool(host: Host, reference: string, field: Path | string): Promise<Pool> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await provide(host, reference, field);
    } catch (error) {
      const mayBeARace = isLibvirtError(error, "operationFailed", "operationInvalid", "noPool");
      if ((mayBeARace || error instanceof UncertainError) && attempt < MOST_TRIES) {
        await sleep(50 * attempt, undefined, { signal: host.operation.signal });
      } else if (error instanceof LibvirtError) {
        throw new InputError(field, `the pool cannot be started: ${error.reason}`, { cause: error });
      } else throw error;
    }
  }
}

/** A stopped pool lists nothing, which must never be taken for "not found". */
export function requireActive(pool: Pool): void {
  if (pool.active) return;
  throw new Error(
    `The pool "${pool.name}" is stopped, so its volumes cannot be seen. Start it with \`virsh pool-start\`.`,
  );
}

export function busyIfRefused(answer: unknown): Progress {
  return answer instanceof LibvirtError ? pending(`waiting: ${answer.reason}`) : done();
}

/** Has libvirt read the pool's folder again, which it refuses to do while it is making a volume there. */
export async function refreshPool(host: Host, pool: Pool): Promise<void> {
  const refresh = () =>
    host.call(poolCalls.refresh, { pool: pool.ref, flags: 0 }).catch((error: unknown) => {
      // The daemon's messages may be translated, so the kind of error has to do. A failed scan stops the pool,
      // and the next try then says so.
      if (isLibvirtError(error, "internal")) return error;
      throw error;
    });
  await waitFor(refresh, busyIfRefused, host.operation);
}
