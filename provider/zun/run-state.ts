/** Starts and stops a container, and waits for what its command does. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Operation } from "../lifecycle/operation";
import { done, waitFor } from "../lifecycle/wait";
import { hasStatus } from "../openstack";
import { hasFailedCreate, perform, type Step } from "./actions";
import type { Container, Zun } from "./api";
import {
  describeExit,
  isStopped,
  type Run,
  type RunInputs,
  runOf,
  runProgress,
  stuckInCreating,
} from "./status";

const LOG_LINES_IN_ERRORS = 20;
const RESTART_POLL_MS = 100;
/** Most creates are under way by then, and are spared the extra request. */
const CHECK_CREATE_AFTER_MS = 2000;

function leaving({ status }: Container, action: Step["action"], doing: string): Step {
  return { action, doing: `${doing} the container`, isDone: (now) => now.status !== status };
}

export function start(zun: Zun, container: Container, operation: Operation): Promise<Container> {
  return perform(zun, container.uuid, leaving(container, "start", "starting"), operation);
}

export function unpause(zun: Zun, container: Container, operation: Operation): Promise<Container> {
  return perform(zun, container.uuid, leaving(container, "unpause", "unpausing"), operation);
}

export const isWrongState = (error: unknown): boolean => hasStatus(error, 409) && /state/.test(error.detail);

/**
 * Zun refuses to stop, change, delete or show the log of a container that it last saw Restarting. So this has
 * it look until it sees one of the moments in which the command runs, which `waitFor`'s pauses would miss.
 */
export async function stop(zun: Zun, id: string, operation: Operation): Promise<Container> {
  const step: Step = { action: "stop", doing: "stopping the container", isDone: isStopped };
  for (;;) {
    const container = await zun.get(id);
    if (container.status === "Running") {
      try {
        return await perform(zun, id, step, operation);
      } catch (error) {
        if (!isWrongState(error)) throw error;
      }
    } else if (container.status !== "Restarting") return container;
    operation.progress("it keeps restarting, and Zun can stop it only while it runs");
    await sleep(RESTART_POLL_MS, undefined, { signal: operation.signal });
  }
}

async function endOfLog(zun: Zun, id: string): Promise<string> {
  const log = (await zun.log(id, LOG_LINES_IN_ERRORS))?.trimEnd();
  return log ? `\nThe end of its log:\n${log}` : "";
}

/** Returns once the container is as the inputs ask. */
export async function waitUntilReady(
  zun: Zun,
  id: string,
  inputs: RunInputs,
  operation: Operation,
): Promise<Container> {
  const started = performance.now();
  let run: Run | undefined;
  const poll = async () => {
    const container = await zun.get(id);
    const now = performance.now();
    if (now - started > CHECK_CREATE_AFTER_MS && (await hasFailedCreate(zun, container)))
      throw new Error(stuckInCreating(id));
    run = runOf(container, run, now);
    return { container, progress: runProgress(container, inputs, run) };
  };
  const { container, progress } = await waitFor(
    poll,
    (seen) => (seen.progress.state === "failed" ? done() : seen.progress),
    operation,
    (seen) => zun.whileBusy(seen.container),
  );
  if (progress.state !== "failed") return container;
  // Only a stopped container tells its exit code, and stopping gets harder as the restarts grow rare.
  const reason =
    container.status === "Restarting"
      ? `The container ${id} kept restarting, and has been stopped. It ${describeExit(await stop(zun, id, operation))}.`
      : progress.reason;
  throw new Error(reason + (await endOfLog(zun, id)));
}
