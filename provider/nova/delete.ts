import type { Context } from "../lifecycle/definition";
import { done, type Progress, waitFor } from "../lifecycle/wait";
import { deleteVolume, findVolume, hasStatus, path, type Session } from "../openstack";
import { findRemains, isDeleted, type Server, volumesDeletedWith } from "./api";
import { releaseFloatingIps } from "../openstack/floating-ip";
import { deletion } from "./status";

/** Nova says DELETED before it frees the server's room and quota. The wait is bounded, in case it says so for good. */
const TIDYING_MS = 10_000;

/** Waits for a deletion to end, and tells whether it left the server soft-deleted. */
async function isKept(context: Context<Session>, id: string): Promise<boolean> {
  let deletedAt: number | undefined;
  function judge(server: Server | undefined): Progress {
    if (server?.status !== "DELETED") return deletion(server);
    deletedAt ??= performance.now();
    return performance.now() - deletedAt > TIDYING_MS ? done() : deletion(server);
  }
  const server = await waitFor(() => findRemains(context.session, id), judge, context);
  return server?.status === "SOFT_DELETED";
}

/** A soft-deleted server goes on holding its ports, addresses and volumes, for as long as the cloud keeps it. */
async function purge(session: Session, id: string): Promise<void> {
  try {
    await session
      .service("compute")
      .post(path`/servers/${id}/action`, { forceDelete: null }, { repeatable: true });
  } catch (error) {
    if (hasStatus(error, 404)) return;
    if (!hasStatus(error, 403)) throw error;
    throw new Error(
      `The cloud keeps the deleted server ${id}, with its addresses and volumes, and forbids you to purge it. ` +
        `Try again once the cloud has. ${error.message}`,
    );
  }
}

/** With the server gone, nothing shows whether its volumes were still meant to go with it. */
export async function warnOfVolumes(context: Context<Session>, volumeIds: string[] = []): Promise<void> {
  for (const id of volumeIds) {
    const volume = await findVolume(context.session, id);
    if (!volume || volume.status === "deleting") continue;
    context.warn(
      `The server has gone, but its volume has not. If you do not need it, run \`openstack volume delete ${id}\`.`,
    );
  }
}

/** @param recordedVolumes Those that were to go with the server when it was last seen. */
export async function deleteServer(
  context: Context<Session>,
  id: string,
  recordedVolumes?: string[],
): Promise<void> {
  const { session } = context;
  const server = await findRemains(session, id);
  if (server && !isDeleted(server)) await session.service("compute").delete(path`/servers/${id}`);
  if (server && (await isKept(context, id))) {
    await purge(session, id);
    if (await isKept(context, id))
      throw new Error(`Nova did not purge the server ${id}. See \`openstack server event list ${id}\`.`);
  }
  context.progress("releasing what belonged to the server");
  await releaseFloatingIps(context, id);
  if (!server) return warnOfVolumes(context, recordedVolumes);
  // Nova asks Cinder once, does not wait, and only logs a refusal.
  for (const volumeId of volumesDeletedWith(server)) {
    const failure = await deleteVolume(context, volumeId);
    if (failure) context.warn(failure);
  }
}
