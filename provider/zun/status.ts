/** What each of Zun's states means. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Container } from "./api";

export function describe({ status, status_reason: reason, status_detail: detail }: Container): string {
  const why = (reason || detail)?.trim();
  return why && why !== status ? `${status}: ${why}` : status;
}

/**
 * Zun sets Error when a start fails, as for a command that does not exist. But each read of the container puts
 * Docker's own state, Created or Stopped, in its place, and keeps only the reason.
 */
function failedToStart({ status, status_reason: reason, status_detail: detail }: Container): boolean {
  return ["Created", "Stopped"].includes(status) && Boolean(reason && detail?.endsWith("(error)"));
}

/** Zun stops a container whose ports it cannot plug in, and counts the start as a success. */
const lacksNetwork = ({ status, status_reason: reason }: Container) =>
  status === "Stopped" && reason === "failed to configure network";

/** A container that stops by itself is a job that has finished, unless it was to wait for input. */
export function runProgress(container: Container): Progress {
  const { uuid, status, task_state: task, interactive } = container;
  if (task) return pending(`${status}, ${task.replaceAll("_", " ")}`);
  if (failedToStart(container) || lacksNetwork(container))
    return failed(`The container ${uuid} did not start, and is ${describe(container)}`);
  if (["Creating", "Created", "Rebuilding"].includes(status)) return pending(status);
  if (status === "Running" || (status === "Stopped" && !interactive)) return done();
  const subject = status === "Stopped" ? "The interactive container" : "The container";
  const lacksImage = /^Image .* could not be found/.test(container.status_reason ?? "");
  const fix = lacksImage ? " Check its name and tag, and that the cloud's hosts can reach its registry." : "";
  return failed(`${subject} ${uuid} is ${describe(container)}${fix}`);
}

/** Zun takes a failed container's volumes and host from it, so starting it again would not repair it. */
export function healthOf(container: Container): Unhealthy | undefined {
  const reason = `it is ${describe(container)}`;
  if (["Error", "Dead", "Deleted", "Deleting"].includes(container.status) || failedToStart(container))
    return { reason, repair: "replace" };
  return runProgress({ ...container, task_state: null }).state === "done"
    ? undefined
    : { reason, repair: "update" };
}

export function wakingAction(container: Container): "start" | "unpause" | undefined {
  const { status, task_state: task, interactive } = container;
  if (task) return undefined;
  if (status === "Paused") return "unpause";
  const shouldRun = status === "Created" || (status === "Stopped" && interactive) || lacksNetwork(container);
  return shouldRun ? "start" : undefined;
}

/** A failed deletion shows as a new reason, beside Error or whatever state Docker reports in its place. */
export function deletionProgress(before: Container): (now: Container | undefined) => Progress {
  let hasOldReason = true;
  return (now) => {
    if (!now) return done();
    const isDeleting = now.status === "Deleting";
    hasOldReason &&= !isDeleting && now.status_reason === before.status_reason;
    if (isDeleting || hasOldReason || now.task_state || !now.status_reason) return pending("deleting");
    return failed(`Zun could not delete the container ${now.uuid}, which is ${describe(now)}`);
  };
}

export function failedExitOf({ status, status_detail: detail }: Container): string | undefined {
  return status === "Stopped" ? /^Exited\(([1-9]\d*)\)/.exec(detail ?? "")?.[1] : undefined;
}
