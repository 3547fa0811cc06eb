import type { Context, Existing } from "../lifecycle/definition";
import { done, type Progress, waitFor } from "../lifecycle/wait";
import { deleteVolume, hasStatus, path, type Session } from "../openstack";
import { releaseFloatingIps } from "../openstack/floating-ip";
import { takeFloatingIpOff } from "../openstack/given-ports";
import { findServerEvenIfDeleted, isDeleted, portsOf, type Server, serverListing } from "./api";
import type { Inputs, Outputs } from "./fields";
import { givenPortIds } from "./ports";
import { deleteProgress } from "./status";
import { volumesDeletedWith, warnOfVolumes } from "./volumes";

/** Nova says DELETED before it frees the server's room and quota. The wait is bounded, in case it says so for good. */
const MAX_DELETED_MS = 10_000;

/** Waits for a deletion to end, and tells whether it left the server soft-deleted. */
async function endsSoftDeleted(context: Context<Session>, id: string): Promise<boolean> {
  let deletedAt: number | undefined;
  function progressOf(server: Server | undefined): Progress {
    if (server?.status !== "DELETED") return deleteProgress(server);
    deletedAt ??= performance.now();
    return performance.now() - deletedAt > MAX_DELETED_MS ? done() : deleteProgress(server);
  }
  const { session } = context;
  const server = await waitFor(
    () => findServerEvenIfDeleted(session, id),
    progressOf,
    context,
    () => serverListing(session, id),
  );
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

export async function deleteServer(
  context: Context<Session>,
  { id, inputs, outputs }: Pick<Existing<Inputs, Outputs>, "id" | "inputs" | "outputs">,
): Promise<void> {
  const { session } = context;
  const server = await findServerEvenIfDeleted(session, id);
  const attached = (await portsOf(session, id)).map((port) => port.id);
  if (server && !isDeleted(server)) await session.service("compute").delete(path`/servers/${id}`);
  if (server && (await endsSoftDeleted(context, id))) {
    await purge(session, id);
    if (await endsSoftDeleted(context, id))
      throw new Error(`Nova did not purge the server ${id}. See \`openstack server event list ${id}\`.`);
  }
  context.progress("releasing what belonged to the server");
  const portIds = [...attached, ...givenPortIds(outputs.__aliases, inputs.networks)];
  await takeFloatingIpOff(session, { id, floatingIpId: outputs.__floatingIpId }, portIds);
  await releaseFloatingIps(context, id);
  if (!server) return warnOfVolumes(context, outputs.__storage?.volumeIds);
  // Nova asks Cinder once, does not wait, and only logs a refusal.
  for (const volumeId of volumesDeletedWith(server)) {
    const failure = await deleteVolume(context, volumeId);
    if (failure) context.warn(failure);
  }
}
