/** What each of Zun's states means. */
import type { Trouble } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Container } from "./api";

export function describe({ status, status_reason: reason, status_detail: detail }: Container): string {
  const why = (reason || detail)?.trim();
  return why && why !== status ? `${status}: ${why}` : status;
}

/** A container that stops by itself is a job that has finished, unless it was to wait for input. */
export function runProgress(container: Container): Progress {
  const { uuid, status, task_state: task, interactive } = container;
  if (task) return pending(`${status}, ${task.replaceAll("_", " ")}`);
  if (["Creating", "Created", "Rebuilding"].includes(status)) return pending(status);
  if (status === "Running" || (status === "Stopped" && !interactive)) return done();
  const subject = status === "Stopped" ? "The interactive container" : "The container";
  return failed(`${subject} ${uuid} is ${describe(container)}`);
}

/** Zun takes a failed container's volumes and host from it, so starting it again would not mend it. */
export function troubleWith(container: Container): Trouble | undefined {
  const reason = `it is ${describe(container)}`;
  if (["Error", "Dead", "Deleted", "Deleting"].includes(container.status))
    return { reason, repair: "replace" };
  return runProgress({ ...container, task_state: null }).state === "done"
    ? undefined
    : { reason, repair: "update" };
}

export function wakingAction({
  status,
  task_state: task,
  interactive,
}: Container): "start" | "unpause" | undefined {
  if (task) return undefined;
  if (status === "Paused") return "unpause";
  return status === "Created" || (status === "Stopped" && interactive) ? "start" : undefined;
}

export function failedExitOf({ status, status_detail: detail }: Container): string | undefined {
  return status === "Stopped" ? /^Exited\(([1-9]\d*)\)/.exec(detail ?? "")?.[1] : undefined;
}
