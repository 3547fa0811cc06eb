/** What the status of a server or a volume means for a wait, and for the server's health. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Volume } from "../openstack";
import type { Server } from "./api";

const taskOf = (server: Server) => server["OS-EXT-STS:task_state"];

function busy(server: Server): Progress {
  return pending(taskOf(server) ? `${server.status}, ${taskOf(server)}` : server.status);
}

function fault(server: Server): string {
  return `Nova put the server ${server.id} in ERROR: ${server.fault?.message ?? "it gave no reason"}`;
}

/** Nova is doing nothing to the server, whatever state that leaves it in. */
export function idleProgress(server: Server): Progress {
  return server.status === "BUILD" || taskOf(server) ? busy(server) : done();
}

export function readyProgress(server: Server): Progress {
  return server.status === "ERROR" && !taskOf(server) ? failed(fault(server)) : idleProgress(server);
}

/** The fault is all that counts once a build has failed, even if Nova is still tidying up. */
export function buildProgress(server: Server, wanted: Record<string, string> = {}): Progress {
  if (server.status === "ERROR") return failed(fault(server));
  if (idleProgress(server).state !== "done") return busy(server);
  const awaited = Object.keys(wanted).filter((key) => server.metadata[key] !== wanted[key]);
  return awaited.length > 0 ? pending(`waiting for the metadata ${awaited.join(", ")}`) : done();
}

/** Nova answers a confirmation at once, and leaves VERIFY_RESIZE later with no task to show for it. */
export function confirmProgress(server: Server): Progress {
  return server.status === "VERIFY_RESIZE" ? pending("confirming the resize") : readyProgress(server);
}

/** A server that was in ERROR stays so while it is deleted. With no task left, Nova has given up. */
export function deleteProgress(server: Server | undefined): Progress {
  if (!server || (server.status === "SOFT_DELETED" && !taskOf(server))) return done();
  return server.status === "ERROR" && !taskOf(server) ? failed(fault(server)) : pending("deleting");
}

/** Nova reserves the volume before it answers, so an idle volume that is as it was means that it gave up. */
export function volumeProgress(
  volume: Volume | undefined,
  serverId: string,
  verb: "attach" | "detach",
): Progress {
  if (!volume)
    return verb === "detach" ? done() : failed("The volume was deleted while it was being attached.");
  if (["reserved", "attaching", "detaching"].includes(volume.status))
    return pending(`${verb}ing the volume ${volume.id}`);
  const attached = volume.attachments.some(({ server_id }) => server_id === serverId);
  if (attached === (verb === "attach")) return done();
  // A volume that other servers share stays in-use throughout.
  if (volume.multiattach && volume.status === "in-use") return pending(`${verb}ing the volume ${volume.id}`);
  return failed(
    `Nova could not ${verb} the volume ${volume.id}, which is ${volume.status}. ` +
      `See \`openstack server event list ${serverId}\`.`,
  );
}

export function healthProblem(server: Server): Unhealthy | undefined {
  if (server.status === "VERIFY_RESIZE")
    return { reason: "its resize awaits confirmation", repair: "update" };
  if (server.status !== "ERROR") return undefined;
  // One that has ever run has data on its disk, so it is rebooted and never replaced.
  return { reason: fault(server), repair: server["OS-SRV-USG:launched_at"] ? "update" : "replace" };
}
