/** Starting a pool, and making its storage if the host does not have it. */
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { isLibvirtError, LibvirtError } from "../rpc";
import type { Pool } from "../storage";
import { textAt } from "../xml";
import * as api from "./api";
import { sourceOf } from "./xml";

const ADVICE: Record<string, string> = {
  logical: "Check source.name, or give source.devices that are blank: none is ever overwritten.",
  netfs: "Check source.host and source.dir, and that the host has an NFS client.",
  rbd: "Check source.hosts, source.name, source.username and the key.",
  zfs: "Check source.name, or give source.devices that are blank: none is ever overwritten.",
};

export function explainFailure({ type }: Pool) {
  return (cause: unknown): never => {
    if (!(cause instanceof LibvirtError)) throw cause;
    const problem = `the pool cannot be started: ${cause.reason.trim()}. ${ADVICE[type] ?? ""}`;
    throw new InputError(type === "dir" ? "path" : "source", problem.trim(), { cause });
  };
}

/** @returns Whether it started. If not, its storage is missing and can be made. */
async function startIfStorageExists(host: Host, pool: Pool): Promise<boolean> {
  const hasDevices = sourceOf(pool.xml).devices !== undefined;
  // All that an NFS pool makes is the folder to mount on, which looks the same whether it is new or not.
  if (pool.type === "netfs" && !pool.active) await api.build(host, pool);
  try {
    await api.start(host, pool);
  } catch (error) {
    if (pool.type === "dir" && isLibvirtError(error, "system")) return false;
    if (pool.type === "logical" && hasDevices && isLibvirtError(error, "configUnsupported")) return false;
    throw error;
  }
  // libvirt starts a ZFS pool whose zpool is missing, and gives it no size.
  if (pool.type !== "zfs" || textAt((await api.requirePool(host, pool.ref.uuid)).xml, "capacity") !== "0")
    return true;
  await api.stop(host, pool);
  if (hasDevices) return false;
  throw new InputError(
    "source.name",
    "the host has no such zpool. Check it, or give source.devices to make one.",
  );
}

/** @param onBuild Hears that the storage is about to be made, and that it was not after all. */
export function startOrBuild(host: Host, pool: Pool, onBuild: (building: boolean) => unknown): Promise<void> {
  async function attempt() {
    if (await startIfStorageExists(host, pool)) return;
    await onBuild(true);
    await api.build(host, pool).catch(async (error: unknown) => {
      if (error instanceof LibvirtError) await onBuild(false);
      throw error;
    });
    await api.start(host, pool);
  }
  return host.retryOnLostReply(attempt).catch(explainFailure(pool));
}
