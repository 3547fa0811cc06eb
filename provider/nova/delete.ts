import type { Context } from "../lifecycle/definition";
import { waitFor } from "../lifecycle/wait";
import { deleteVolume, path, type Session } from "../openstack";
import { findServer, volumesDeletedWith } from "./api";
import { releaseIdle } from "./floating";
import { deletion } from "./status";

export async function deleteServer(context: Context<Session>, id: string): Promise<void> {
  const { session } = context;
  const server = await findServer(session, id);
  if (server) {
    await session.service("compute").delete(path`/servers/${id}`);
    await waitFor(() => findServer(session, id), deletion, context);
  }
  context.progress("releasing what belonged to the server");
  await releaseIdle(context, id);
  // Nova asks Cinder once, does not wait, and only logs a refusal.
  for (const volumeId of server ? volumesDeletedWith(server) : []) {
    const failure = await deleteVolume(context, volumeId);
    if (failure) context.warn(failure);
  }
}
