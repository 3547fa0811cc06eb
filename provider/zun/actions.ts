/** Waits for what Zun does after it has answered. */
import type { Operation } from "../lifecycle/operation";
import { sendOnce } from "../lifecycle/send-once";
import { done, failed, pending, type Progress, waitFor } from "../lifecycle/wait";
import type { Action, Container, Zun } from "./api";

/** Nothing ever ends the record of an action whose compute node died. */
const ABANDONED_AFTER_MS = 60_000;

export interface Step {
  action: "network_attach" | "network_detach" | "start" | "stop" | "unpause";
  query?: Record<string, string | undefined>;
  /** Such as "attaching the network private". */
  doing: string;
  isDone(container: Container): boolean;
}

/** A failed action leaves the container as it was, so only Zun's record of the action tells. */
function stepProgress(step: Step, container: Container, action: Action | undefined): Progress {
  if (action?.message === "Error") {
    return failed(
      `Zun failed in ${step.doing}, and tells only an administrator why: ` +
        `\`openstack appcontainer action show ${container.uuid} ${action.request_id}\`.`,
    );
  }
  const isOver = step.isDone(container) || Boolean(action?.finish_time);
  return isOver && !container.task_state ? done() : pending(step.doing);
}

export async function perform(zun: Zun, id: string, step: Step, operation: Operation): Promise<Container> {
  const earlier = new Set((await zun.actions(id)).map((action) => action.request_id));
  const ownAction = async () =>
    (await zun.actions(id)).find(
      ({ action, request_id }) => action === step.action && !earlier.has(request_id),
    );
  await sendOnce<unknown>(() => zun.begin(id, step.action, step.query), ownAction, operation);
  const poll = async () => {
    const container = await zun.get(id);
    if (step.isDone(container)) return { container };
    // The container is read again, since it may have changed just before the action ended.
    const action = await ownAction();
    return { action, container: action?.finish_time ? await zun.get(id) : container };
  };
  return (await waitFor(poll, ({ container, action }) => stepProgress(step, container, action), operation))
    .container;
}

/** A failure that Zun did not expect leaves a container in Creating for good, and only its action tells. */
export async function hasFailedCreate(
  zun: Zun,
  { uuid, status, task_state: task }: Container,
): Promise<boolean> {
  if (status !== "Creating" || task) return false;
  return (await zun.actions(uuid)).some(({ action, message }) => action === "create" && message === "Error");
}

/** An interrupted update may have left Zun attaching or detaching a network, which no status shows. */
export async function waitForNetworkActions(zun: Zun, id: string, operation: Operation): Promise<void> {
  const abandonedAt = performance.now() + ABANDONED_AFTER_MS;
  const isUnderWay = ({ action, finish_time }: Action) => action.startsWith("network_") && !finish_time;
  const progressOf = (actions: Action[]) =>
    actions.some(isUnderWay) && performance.now() < abandonedAt
      ? pending("waiting for an earlier change of networks")
      : done();
  await waitFor(() => zun.actions(id), progressOf, operation);
}
