import { isDeepStrictEqual } from "node:util";
import type { Context, Existing, Marked, Observation, Search } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring, xdr } from "../rpc";
import { holdsFiles, type Pool } from "../storage";
import { poolCalls } from "../storage/api";
import { findSecret, poolWithId } from "./api";
import { type Inputs, normalizeSource, type Outputs, type Source } from "./fields";
import { hasNonce, hasOwner } from "./mark";
import { sourceOf } from "./xml";

export function outputsOf({ name, type, folder, xml }: Pool, madeStorage: Outputs["__madeStorage"]): Outputs {
  const source = sourceOf(xml);
  const path = type === "rbd" ? undefined : folder;
  return { name, type, path, secretUuid: source.secretUuid, __source: source, __madeStorage: madeStorage };
}

/** The parts that the program declares, or all if it declares none. A key cannot be read back. */
function observeSource(real: Source, declared?: Source): Source | undefined {
  if (!declared) return Object.keys(real).length > 0 ? real : undefined;
  const meant = normalizeSource(declared);
  const valueOf = (key: keyof Source) =>
    key === "key" || isDeepStrictEqual(real[key], meant[key]) ? declared[key] : real[key];
  return Object.fromEntries((Object.keys(declared) as (keyof Source)[]).map((key) => [key, valueOf(key)]));
}

async function problemWith(host: Host, pool: Pool, { inputs, imported }: Existing<Inputs, Outputs>) {
  const secret = inputs.source?.key === undefined ? undefined : sourceOf(pool.xml).secretUuid;
  if (secret !== undefined && !(await findSecret(host, secret))) return "its secret has gone";
  // An imported pool's owner may keep it stopped.
  return pool.active || imported ? undefined : "it is stopped";
}

export async function read(
  { session: host }: Context<Host>,
  existing: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const pool = await poolWithId(host, existing.id);
  const flags = pool && (await host.call(poolCalls.autostart, { pool: pool.ref }).catch(ignoring("noPool")));
  if (!pool || !flags) return undefined;
  const outputs = outputsOf(pool, existing.outputs.__madeStorage);
  const reason = await problemWith(host, pool, existing);
  return {
    outputs,
    observed: {
      name: pool.name,
      type: pool.type as Inputs["type"],
      path: holdsFiles(pool) ? pool.folder : undefined,
      source: observeSource(outputs.__source, existing.inputs.source),
      autostart: flags.autostart,
    },
    unhealthy: reason === undefined ? undefined : { reason, repair: "update" },
  };
}

export async function findMarked({ session }: Context<Host>, { mark: { nonce, owner } }: Search) {
  const { pools } = await session.call(poolCalls.list, { wanted: 1, flags: 0 });
  return pools.flatMap(({ uuid: id }): Marked[] => {
    if (hasNonce(id, nonce)) return [{ id, nonce }];
    return hasOwner(id, owner) ? [{ id, nonce: undefined }] : [];
  });
}

export async function findId({ session: host }: Context<Host>, name: string) {
  if (xdr.isUuid(name) && (await poolWithId(host, name))) return name.toLowerCase();
  return (await host.call(poolCalls.lookupByName, { name }).catch(ignoring("noPool")))?.pool.uuid;
}
