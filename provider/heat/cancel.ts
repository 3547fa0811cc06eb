/** `onUnfinishedUpdate`: stops an update of ours that Pulumi is no longer waiting for. */
import type { Context } from "../lifecycle/definition";
import { messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { hasStatus, type Session } from "../openstack";
import { waitUntilIdle } from "./actions";
import { type Stack, StackApi } from "./api";
import { connector } from "./context";
import type { Inputs } from "./fields";

const MAX_WAIT_MS = 5 * 60_000;

export const cancelsUpdates = ({ onUnfinishedUpdate = "wait" }: Inputs): boolean =>
  onUnfinishedUpdate !== "wait";

/** Returns the stack once Heat has stopped, if an update was running. */
export async function cancelUpdate(api: StackApi, inputs: Inputs, operation: Operation) {
  if ((await api.show())?.stack_status !== "UPDATE_IN_PROGRESS") return undefined;
  try {
    await api.cancelUpdate(inputs.onUnfinishedUpdate === "rollback");
  } catch (error) {
    // It has ended in the meantime.
    if (hasStatus(error, 400) && (await api.show())?.stack_status !== "UPDATE_IN_PROGRESS") return undefined;
    throw error;
  }
  const stack = await waitUntilIdle(api, operation);
  operation.warn(`The unfinished update was cancelled, which left the stack in ${stack?.stack_status}.`);
  return stack;
}

/** The operation's deadline has passed, so this has one of its own. */
export async function cancelAfterTimeout(
  context: Context<Session>,
  { name, id }: StackApi,
  inputs: Inputs,
): Promise<Stack | undefined> {
  const operation = { ...context, signal: AbortSignal.timeout(MAX_WAIT_MS), progress: () => undefined };
  try {
    const { session } = await connector.connect(inputs, operation);
    return await cancelUpdate(new StackApi(session, name, id), inputs, operation);
  } catch (error) {
    const reason = operation.signal.aborted ? "Heat has not stopped yet." : messageOf(error);
    context.warn(`The update timed out, and cancelling it did not finish. ${reason}`);
    return undefined;
  }
}
