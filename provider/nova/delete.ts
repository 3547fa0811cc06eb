import type { Context } from "../lifecycle/definition";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus, path, type Session } from "../openstack";
import { findServer, findVolume, volumesDeletedWith } from "./api";
import { releaseIdle } from "./floating";
import { deletion } from "./status";

const UNDER_WAY = ["creating", "downloading", "attaching", "detaching", "deleting"];

/** Nova asks Cinder once, does not wait, and only logs a refusal. */
async function seeVolumeOff(context: Context<Session>, id: string): Promise<void> {
  const { session } = context;
  const settled = () =>
    waitFor(
      () => findVolume(session, id),
      (volume) => (UNDER_WAY.includes(volume?.status ?? "") ? pending(`deleting the volume ${id}`) : done()),
      context,
    );
  if (!(await settled())) return;
  try {
    await session.service("volume").delete(path`/volumes/${id}`);
  } catch (error) {
    if (!hasStatus(error, 400)) throw error;
  }
  const left = await settled();
  if (left)
    context.warn(`Cinder keeps the server's volume ${id}, which is ${left.status}. It may have snapshots.`);
}

export async function deleteServer(context: Context<Session>, id: string): Promise<void> {
  const { session } = context;
  const server = await findServer(session, id);
  if (server) {
    await session.service("compute").delete(path`/servers/${id}`);
    await waitFor(() => findServer(session, id), deletion, context);
  }
  context.progress("releasing what belonged to the server");
  await releaseIdle(context, id);
  for (const volumeId of server ? volumesDeletedWith(server) : []) await seeVolumeOff(context, volumeId);
}
