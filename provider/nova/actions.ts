/** Nova's actions on a server, and waiting for them to end. */
import type { Context } from "../lifecycle/definition";
import { failed, type Progress, waitFor } from "../lifecycle/wait";
import type { Session } from "../openstack";
import { type Flavor, getServer, lastAction, sendAction, type Server, serverListing } from "./api";
import { confirmProgress, idleProgress, readyProgress } from "./status";

export function waitForServer(
  context: Context<Session>,
  id: string,
  progressOf: (server: Server) => Progress,
) {
  const { session } = context;
  return waitFor(
    () => getServer(session, id),
    progressOf,
    context,
    ({ status }) => serverListing(session, id, status),
  );
}

async function confirm(context: Context<Session>, server: Server): Promise<Server> {
  if (server.status !== "VERIFY_RESIZE") return server;
  await sendAction(context.session, server.id, { confirmResize: null });
  return waitForServer(context, server.id, confirmProgress);
}

/** Lets what Nova is doing finish, and brings the server to a state in which it can be changed. */
export async function makeReady(context: Context<Session>, id: string): Promise<Server> {
  const server = await waitForServer(context, id, idleProgress);
  if (server.status !== "ERROR") return confirm(context, server);
  if (server["OS-SRV-USG:launched_at"]) await sendAction(context.session, id, { reboot: { type: "HARD" } });
  return waitForServer(context, id, readyProgress);
}

export async function resize(context: Context<Session>, id: string, flavor: Flavor): Promise<void> {
  await sendAction(context.session, id, { resize: { flavorRef: flavor.id } });
  const server = await confirm(context, await waitForServer(context, id, readyProgress));
  if (server.flavor.id === flavor.id) return;
  const action = await lastAction(context.session, id, "resize");
  throw new Error(
    `Nova gave up the resize to ${flavor.name}, and left the server as it was. No host may have room for it. ` +
      `See \`openstack server event show ${id} ${action?.request_id ?? ""}\`.`,
  );
}

/** Polls until an action is done, unless Nova gives it up, as when the guest does not let go of a device. */
export async function waitForAction(
  context: Context<Session>,
  id: string,
  action: string,
  poll: () => Promise<Progress>,
): Promise<void> {
  const unlessGivenUp = async () => {
    const progress = await poll();
    if (progress.state !== "pending") return progress;
    const last = await lastAction(context.session, id, action);
    if (last?.message !== "Error") return progress;
    return failed(
      `Nova gave up ${progress.status}. See \`openstack server event show ${id} ${last.request_id}\`.`,
    );
  };
  await waitFor(unlessGivenUp, (progress) => progress, context);
}
