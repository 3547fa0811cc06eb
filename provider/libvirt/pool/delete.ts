import type { Context, Existing } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring, LibvirtError } from "../rpc";
import { listVolumes, type Pool } from "../storage";
import { poolCalls } from "../storage/api";
import { refreshPool } from "../storage/pools";
import { textAt } from "../xml";
import * as api from "./api";
import type { Inputs, Outputs } from "./fields";
import { isMarked } from "./mark";

const MAX_LISTED = 10;

/** @param pool It must be running. */
export async function refuseIfHoldsVolumes(
  host: Host,
  pool: Pool,
  action: "deleted" | "replaced",
): Promise<void> {
  await refreshPool(host, pool);
  // Every ext4 file system has this folder at its top.
  const names = (await listVolumes(host, pool))
    .map(({ name }) => name)
    .filter((name) => name !== "lost+found");
  // libvirt lists neither thin pools nor inactive logical volumes, and would remove them with the group.
  const hasUnlisted =
    pool.type === "logical" && textAt((await api.requirePool(host, pool.ref.uuid)).xml, "allocation") !== "0";
  if (names.length === 0 && !hasUnlisted) return;
  const more = names.length > MAX_LISTED ? ` and ${names.length - MAX_LISTED} more` : "";
  const held = names.sort().slice(0, MAX_LISTED).join(", ") + more || "some that only `lvs` shows";
  throw new Error(
    `The pool "${pool.name}" cannot be ${action} while it holds volumes: ${held}. Delete or move them first, ` +
      "or keep the pool with the resource option retainOnDelete.",
  );
}

/** `zpool destroy` would take datasets that libvirt does not list, so a zpool always stays. */
async function removeStorage(host: Host, pool: Pool): Promise<void> {
  if (pool.type === "zfs")
    return host.operation.warn("The pool's zpool is kept. Remove it with `zpool destroy`.");
  await host.call(poolCalls.delete, { pool: pool.ref, flags: 0 }).catch((error: unknown) => {
    if (!(error instanceof LibvirtError)) throw error;
    host.operation.warn(`${pool.folder} may be left on the host: ${error.reason}`);
  });
}

/** A stopped pool lists nothing, so it is started. One that cannot be is only undefined, which loses no data. */
async function startToLookInside(host: Host, pool: Pool, hasRun: boolean): Promise<boolean> {
  try {
    await api.start(host, pool);
    return true;
  } catch (error) {
    if (!(error instanceof LibvirtError)) throw error;
    if (hasRun)
      host.operation.warn(`The pool cannot be started, so its storage is left as it is: ${error.reason}`);
    return false;
  }
}

export async function deletePool(
  { session: host }: Context<Host>,
  { id, outputs: { __madeStorage: made }, imported }: Existing<Inputs, Outputs>,
): Promise<void> {
  const pool = await api.poolWithId(host, id);
  if (pool && (await startToLookInside(host, pool, imported || made !== undefined))) {
    await refuseIfHoldsVolumes(host, pool, "deleted");
    await api.stop(host, pool).catch(ignoring("noPool"));
    if (made) await removeStorage(host, pool);
  }
  if (isMarked(id)) await api.removeSecret(host, id);
  if (pool) await host.call(poolCalls.undefine, { pool: pool.ref }).catch(ignoring("noPool"));
}
