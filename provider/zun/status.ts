/** What each of Zun's states means. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Container } from "./api";
import type { Inputs } from "./fields";

/** The inputs that say whether a container should run. */
export type RunInputs = Pick<Inputs, "running" | "waitFor" | "restartPolicy">;

/** How long a command must last for its start to count as a success. */
const START_CHECK_MS = 1500;
const MANY_POLLS = 8;

/** Zun puts a registry's answer through Python's `%` formatting, and may report only that this failed. */
const PULL_FAILURE =
  /Cannot download image|Error on pulling image|^Image .* could not be found|format character/;

export function describe({ status, status_reason: reason, status_detail: detail }: Container): string {
  // "None ago" is Zun's way to say "under a second ago".
  const why = (reason || detail?.replace(/ None( ago)?/, ""))?.trim();
  return why && why !== status ? `${status}: ${why}` : status;
}

export const byForce = (id: string): string =>
  `have an administrator run \`openstack appcontainer delete --force ${id}\``;

export const stuckInCreating = (id: string): string =>
  `Zun failed in creating the container ${id}, and has left it in Creating, as it does for cpuPolicy "dedicated" ` +
  `on a cloud that is not set up for it. To be rid of it, ${byForce(id)}.`;

export function exitCodeOf({ status, status_detail: detail }: Container): number | undefined {
  const code = /^Exited\((\d+)\)/.exec(detail ?? "")?.[1];
  return status === "Stopped" && code !== undefined ? Number(code) : undefined;
}

export function describeExit(container: Container): string {
  const code = exitCodeOf(container);
  if (code === undefined) return `is ${describe(container)}`;
  const hint = code === 137 ? ", which means that it was killed, perhaps for passing memoryMiB" : "";
  return `ended with exit code ${code}${hint}`;
}

/**
 * Zun sets Error when a start fails, as for a command that does not exist. But each read of the container puts
 * Docker's own state, Created or Stopped, in its place, and keeps only the reason.
 */
function failedToStart({ status, status_reason: reason, status_detail: detail }: Container): boolean {
  return ["Created", "Stopped"].includes(status) && Boolean(reason && detail?.endsWith("(error)"));
}

/**
 * Zun takes any error of Docker's with "404" in its text, be it in the container's random id, for "not found", and
 * then loses the reason. The exit code still tells the usual ones.
 */
function startFailureHint({ status_detail: detail }: Container): string {
  if (detail?.startsWith("Exited(127)")) return " Its command was not found in the image.";
  return detail?.startsWith("Exited(126)") ? " Its command is not executable." : "";
}

/** Zun stops a container whose ports it cannot plug in, and counts the start as a success. */
const lacksNetwork = ({ status, status_reason: reason }: Container) =>
  status === "Stopped" && reason === "failed to configure network";

export const isStopped = ({ status }: Container): boolean => status === "Created" || status === "Stopped";

/** Whether a container that is not running is meant to be. Zun does not tell a stopped service from a finished job. */
export function shouldRun(
  container: Container,
  { running, waitFor, restartPolicy = "no" }: RunInputs,
): boolean {
  if (running === false) return false;
  if (container.status === "Created" || lacksNetwork(container)) return true;
  const succeeded = exitCodeOf(container) === 0;
  if (waitFor === "exit") return !succeeded;
  if (running || container.interactive) return true;
  return restartPolicy.startsWith("on-failure") ? !succeeded : restartPolicy !== "no";
}

const UNIT_SECONDS: Record<string, number> = { seconds: 1, mins: 60, hours: 3600, days: 86_400 };

/** Since the last start. Zun drops the fraction of the starting time, so this may be up to a second too many. */
function uptimeSeconds({ status_detail: detail }: Container): number | undefined {
  // Zun gives no detail in the first second.
  if (detail === null) return 0;
  const [, count, unit = ""] = /^Up (\d+) (\w+)/.exec(detail ?? "") ?? [];
  return UNIT_SECONDS[unit] && Number(count) * UNIT_SECONDS[unit];
}

/** A crash loop can show as Running, but never with much of an uptime. */
export function mayBeRestarting(container: Container): boolean {
  const { status, restart_policy: policy } = container;
  if (status !== "Running") return status === "Restarting";
  return (policy?.Name ?? "no") !== "no" && (uptimeSeconds(container) ?? Infinity) < 10;
}

/** One run of the command, as far as it has been seen. */
export interface Run {
  firstSeenAt: number;
  watchedMs: number;
  polls: number;
  uptime?: number;
}

/** A restart between two polls shows only as an uptime that has gone back. */
export function runOf(container: Container, earlier: Run | undefined, now: number): Run | undefined {
  if (container.status !== "Running" || container.task_state) return undefined;
  const uptime = uptimeSeconds(container);
  if (!earlier || (uptime ?? 0) < (earlier.uptime ?? 0))
    return { firstSeenAt: now, watchedMs: 0, polls: 1, uptime };
  return { ...earlier, watchedMs: now - earlier.firstSeenAt, polls: earlier.polls + 1, uptime };
}

/**
 * A slow host can show a crash loop as Running in each of a few polls, since a read waits for the restart to end.
 * So few polls count only with an uptime that no such run reaches.
 */
function hasStayedUp({ watchedMs, polls, uptime = 2 }: Run): boolean {
  if ((uptime - 1) * 1000 >= START_CHECK_MS) return true;
  return watchedMs >= START_CHECK_MS && uptime >= (polls >= MANY_POLLS ? 1 : 2);
}

function errorOf(container: Container): string {
  const { uuid, image, status_reason: reason } = container;
  if (!reason || !PULL_FAILURE.test(reason)) return `The container ${uuid} is ${describe(container)}`;
  return (
    `The image ${image} could not be pulled. Check its name and tag, the input registry if it needs a login, ` +
    `and that the cloud's hosts can reach it.${/format/.test(reason) ? "" : ` Zun says: ${reason}`}`
  );
}

export function runProgress(container: Container, inputs: RunInputs, run?: Run): Progress {
  const { uuid, status, task_state: task } = container;
  if (task) return pending(`${status}, ${task.replaceAll("_", " ")}`);
  if (failedToStart(container) || lacksNetwork(container))
    return failed(
      `The container ${uuid} did not start, and is ${describe(container)}.${startFailureHint(container)}`,
    );
  if (inputs.running === false && isStopped(container)) return done();
  if (["Creating", "Created", "Rebuilding"].includes(status)) return pending(status);
  if (inputs.waitFor === "exit" && ["Running", "Restarting"].includes(status))
    return pending("waiting for its command to end");
  if (status === "Running")
    return run && hasStayedUp(run) ? done() : pending("checking that it keeps running");
  if (status !== "Stopped") return failed(errorOf(container));
  const ended = `The container ${uuid} ${describeExit(container)}`;
  if (exitCodeOf(container)) return failed(`${ended}.`);
  return shouldRun(container, inputs) ? failed(`${ended}, but it is meant to keep running.`) : done();
}

/** Zun takes a failed container's volumes and host from it, so starting it again would not repair it. */
export function healthOf(container: Container, inputs: RunInputs): Unhealthy | undefined {
  const { status } = container;
  const reason = `it is ${describe(container)}`;
  if (["Error", "Dead", "Deleted", "Deleting"].includes(status) || failedToStart(container)) {
    const isPullFailure = PULL_FAILURE.test(container.status_reason ?? "");
    return { reason: isPullFailure ? "its image could not be pulled" : reason, repair: "replace" };
  }
  if (isStopped(container)) return shouldRun(container, inputs) ? { reason, repair: "update" } : undefined;
  if (inputs.running === false) return { reason: `it is ${status}, and running is false`, repair: "update" };
  return status === "Running" ? undefined : { reason, repair: "update" };
}

/**
 * A failed deletion shows as a new reason, beside Error or whatever state Docker reports in its place. Whoever
 * reads the container after Docker has removed it also leaves a reason, which is no failure.
 */
export function deletionProgress(before: Container): (now: Container | undefined) => Progress {
  let hasOldReason = true;
  return (now) => {
    if (!now) return done();
    const { status, status_reason: reason, task_state: task } = now;
    hasOldReason &&= status !== "Deleting" && reason === before.status_reason;
    if (status === "Deleting" || hasOldReason || task || !reason || reason.includes("No such container"))
      return pending("deleting");
    return failed(`Zun could not delete the container ${now.uuid}, which is ${describe(now)}`);
  };
}
