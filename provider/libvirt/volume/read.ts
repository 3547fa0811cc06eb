import { posix } from "node:path";
import type { Context, Existing, Search } from "../../lifecycle/definition";
import type { Host } from "../host";
import {
  bytesOfGiB,
  detectedFormat,
  diskTypeOf,
  findPool,
  findVolume,
  isRoundedUp,
  isSamePool,
  lookUpVolume,
  sizeOf,
  type Volume,
} from "../storage";
import { fields, type Inputs, type Outputs } from "./fields";

/** A file outlives its pool's definition, so only its pool can say that it has gone. */
export async function volumeAt(host: Host, path: string): Promise<Volume | undefined> {
  const pool = await findPool(host, posix.dirname(path));
  if (pool) return findVolume(host, pool, posix.basename(path));
  throw new Error(
    `No pool holds ${posix.dirname(path)} any more, so it cannot be told whether ${path} is still there. Define a ` +
      "pool for that folder, or drop the volume from state with `pulumi state delete`.",
  );
}

export async function requireVolume(host: Host, path: string): Promise<Volume> {
  const volume = await volumeAt(host, path);
  if (!volume) throw new Error(`${path} no longer exists. Run \`pulumi refresh\`, then \`pulumi up\`.`);
  return volume;
}

/** The detected format is used only once, for a volume that someone else made: a guest can fake it. */
export function formatOf({ inputs, outputs, imported }: Existing<Inputs, Outputs>, volume: Volume): string {
  if (diskTypeOf(volume.path) !== "file") return "raw";
  return outputs.format ?? (imported ? undefined : inputs.format) ?? detectedFormat(volume);
}

export function outputsOf(volume: Volume, format: string): Outputs {
  const { name, pool, path } = volume;
  return { name, pool, path, format, sizeBytes: sizeOf(volume, format) };
}

/** The name and the folder of a volume's pool. */
export function poolReferences({ pool, path }: Partial<Outputs>): string[] {
  return [pool, path && posix.dirname(path)].filter((reference) => reference !== undefined);
}

export function isItsPool(reference: string, outputs: Partial<Outputs>): boolean {
  return poolReferences(outputs).some((own) => isSamePool(own, reference));
}

export async function read({ session }: Context<Host>, existing: Existing<Inputs, Outputs>) {
  const volume = await volumeAt(session, existing.id);
  if (!volume) return undefined;
  const outputs = outputsOf(volume, formatOf(existing, volume));
  const { pool = outputs.pool, sizeGiB, format } = existing.inputs;
  // The pool that stands in for a missing `default` has another name.
  const staysInPool = isItsPool(pool, outputs) || (await findPool(session, pool))?.name === outputs.pool;
  const observed = {
    name: outputs.name,
    pool: staysInPool ? pool : outputs.pool,
    sizeGiB: isRoundedUp(volume.path, bytesOfGiB(sizeGiB), outputs.sizeBytes)
      ? sizeGiB
      : outputs.sizeBytes / 2 ** 30,
    // The default, qcow2, is only for files.
    format: (diskTypeOf(volume.path) === "file" ? outputs.format : (format ?? "raw")) as Inputs["format"],
  };
  return { outputs, observed };
}

const QCOW2_CLUSTER = 64 * 1024;

/** Whether a volume is as `qemu-img create` or `truncate` left it, so that taking it over can lose nothing. */
function isBlank({ path, format, fileBytes, capacityBytes, allocatedBytes, backing }: Volume): boolean {
  if (diskTypeOf(path) !== "file") return false;
  if (format !== "qcow2") return format === "raw" && allocatedBytes < 4096;
  // A header, two clusters of reference counts, and eight bytes of table for every 512 MiB.
  const tableClusters = Math.ceil(capacityBytes / 2 ** 26 / QCOW2_CLUSTER);
  return backing === undefined && fileBytes <= (3 + tableClusters) * QCOW2_CLUSTER;
}

export async function findMarked({ session }: Context<Host>, { mark, notes: { path } }: Search) {
  const volume = path === undefined ? undefined : await lookUpVolume(session, path);
  return volume && isBlank(volume) ? [{ id: volume.path, nonce: mark.nonce }] : [];
}

export async function findId({ session }: Context<Host>, reference: string, { pool }: Partial<Inputs>) {
  const qualified = reference.includes("/") ? reference : posix.join(pool ?? fields.pool.default, reference);
  return (await lookUpVolume(session, qualified))?.path;
}
