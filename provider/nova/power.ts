/** The actions that take a server through a restart. */
import type { Context } from "../lifecycle/definition";
import { type Progress, waitFor } from "../lifecycle/wait";
import type { Session } from "../openstack";
import { act, type Flavor, getServer, lastAction, type Server } from "./api";
import { confirmation, idleness, readiness } from "./status";

export function waitForServer(context: Context<Session>, id: string, judge: (server: Server) => Progress) {
  return waitFor(() => getServer(context.session, id), judge, context);
}

async function confirm(context: Context<Session>, server: Server): Promise<Server> {
  if (server.status !== "VERIFY_RESIZE") return server;
  await act(context.session, server.id, { confirmResize: null });
  return waitForServer(context, server.id, confirmation);
}

/** Lets what Nova is doing finish, and brings the server to a state in which it can be changed. */
export async function settle(context: Context<Session>, id: string): Promise<Server> {
  const server = await waitForServer(context, id, idleness);
  if (server.status !== "ERROR") return confirm(context, server);
  if (server["OS-SRV-USG:launched_at"]) await act(context.session, id, { reboot: { type: "HARD" } });
  return waitForServer(context, id, readiness);
}

export async function resize(context: Context<Session>, id: string, flavor: Flavor): Promise<void> {
  await act(context.session, id, { resize: { flavorRef: flavor.id } });
  const server = await confirm(context, await waitForServer(context, id, readiness));
  if (server.flavor.id === flavor.id) return;
  const action = await lastAction(context.session, id, "resize");
  throw new Error(
    `Nova gave up the resize to ${flavor.name}, and left the server as it was. No host may have room for it. ` +
      `See \`openstack server event show ${id} ${action?.request_id ?? ""}\`.`,
  );
}
