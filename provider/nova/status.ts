/** What a server's status means for a wait, and for its health. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Server } from "./api";

const taskOf = (server: Server) => server["OS-EXT-STS:task_state"];

function busy(server: Server): Progress {
  return pending(taskOf(server) ? `${server.status}, ${taskOf(server)}` : server.status);
}

function fault(server: Server): string {
  return `Nova put the server ${server.id} in ERROR: ${server.fault?.message ?? "it gave no reason"}`;
}

/** Nova is doing nothing to the server, whatever state that leaves it in. */
export function idleness(server: Server): Progress {
  return server.status === "BUILD" || taskOf(server) ? busy(server) : done();
}

export function readiness(server: Server): Progress {
  return server.status === "ERROR" && !taskOf(server) ? failed(fault(server)) : idleness(server);
}

/** The fault is all that counts once a build has failed, even if Nova is still tidying up. */
export function buildProgress(server: Server, wanted: Record<string, string> = {}): Progress {
  if (server.status === "ERROR") return failed(fault(server));
  if (idleness(server).state !== "done") return busy(server);
  const awaited = Object.keys(wanted).filter((key) => server.metadata[key] !== wanted[key]);
  return awaited.length > 0 ? pending(`waiting for the metadata ${awaited.join(", ")}`) : done();
}

/** Nova answers a confirmation at once, and leaves VERIFY_RESIZE later with no task to show for it. */
export function confirmation(server: Server): Progress {
  return server.status === "VERIFY_RESIZE" ? pending("confirming the resize") : readiness(server);
}

/** A server that was in ERROR stays so while it is deleted. With no task left, Nova has given up. */
export function deletion(server: Server | undefined): Progress {
  if (!server || (server.status === "SOFT_DELETED" && !taskOf(server))) return done();
  return server.status === "ERROR" && !taskOf(server) ? failed(fault(server)) : pending("deleting");
}

export function troubleWith(server: Server): Unhealthy | undefined {
  if (server.status === "VERIFY_RESIZE")
    return { reason: "its resize awaits confirmation", repair: "update" };
  if (server.status !== "ERROR") return undefined;
  // One that has ever run has data on its disk, so it is rebooted and never replaced.
  return { reason: fault(server), repair: server["OS-SRV-USG:launched_at"] ? "update" : "replace" };
}
