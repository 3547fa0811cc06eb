/** Brings a stack to what the program says. That can take a resume, a restore, an update and a suspend. */
import type { Change, RecordingContext, Update } from "../lifecycle/definition";
import { pick } from "../lifecycle/fields";
import type { Operation } from "../lifecycle/operation";
import { type Session, toRequest } from "../openstack";
import { ActionFailure, idleStack, runAction, stackDeletedError } from "./actions";
import type { Stack, StackApi, StackBody } from "./api";
import { cancelAfterTimeout, cancelsUpdates, cancelUpdate } from "./cancel";
import { KEEP_CONTENT, updateToProgram } from "./content/body";
import { inClientForm, mayHaveClientForm } from "./content/client";
import { fields, type Inputs, isContent, type Outputs } from "./fields";
import { apiOf, outputsOf } from "./read";
import { recordDigests, restore, snapshotToRestore, updateToSnapshot } from "./restore";
import { isFailure, isRepairedByUpdate, isSuspended } from "./status";

type Context = RecordingContext<Session, Outputs>;

export const needsStackUpdate = ({ changed }: Change<Inputs, Outputs>): boolean =>
  [...changed].some((field) => field !== "suspended");

/** `undefined` where the stack is to keep the content of a snapshot. */
export async function contentUpdate(
  api: StackApi,
  change: Change<Inputs, Outputs>,
  failedUpdates: Inputs[] = [],
) {
  const { existing, inputs } = change;
  if (inputs.restoreSnapshotId === undefined) {
    const sent = mayHaveClientForm(inputs) ? inClientForm(inputs, await api.content(), existing.inputs) : {};
    return updateToProgram({ ...inputs, ...sent }, [existing.inputs, ...failedUpdates], existing.imported);
  }
  return snapshotToRestore(change) ? undefined : updateToSnapshot(api, existing.outputs.__restored);
}

/** All but the name and the content. Tags that the program never gave, such as the marks, stay on the stack. */
function settingsBody(stack: Stack, { existing, inputs, failedUpdates }: Update<Inputs, Outputs>): StackBody {
  const given = inputs.tags ? [existing.inputs, ...failedUpdates].flatMap(({ tags }) => tags ?? []) : [];
  const tags = [...(stack.tags ?? []).filter((tag) => !given.includes(tag)), ...(inputs.tags ?? [])];
  const settings = pick(inputs, (field) => field !== "name" && !isContent(field));
  return { ...toRequest(fields, { ...settings, tags }), ...(inputs.converge && { converge: true }) };
}

/** Returns whether it worked. If not, an update replaces the resources that would not resume. */
async function resume(api: StackApi, status: string, operation: Operation): Promise<boolean> {
  try {
    await runAction(api, "RESUME", operation);
    return true;
  } catch (error) {
    if (!(error instanceof ActionFailure) || !isFailure(status)) throw error;
    operation.warn(`Updating the stack, since it would not resume. ${error.message}`);
    return false;
  }
}

/** Suspends the stack if it should be, and reads its outputs. */
export async function finish(api: StackApi, inputs: Inputs, operation: Operation): Promise<Outputs> {
  if (inputs.suspended && (await idleStack(api, operation)).stack_status !== "SUSPEND_COMPLETE") {
    await runAction(api, "SUSPEND", operation);
  }
  return outputsOf(await idleStack(api, operation, true), inputs, operation);
}

async function runActions(
  context: Context,
  api: StackApi,
  change: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const { existing, inputs } = change;
  if (cancelsUpdates(inputs) && change.failedUpdates.length > 0) await cancelUpdate(api, inputs, context);
  const stack = await idleStack(api, context);
  const status = stack.stack_status;
  const suspended = inputs.suspended ?? status === "SUSPEND_COMPLETE";
  const snapshotId = snapshotToRestore(change);
  const content = await contentUpdate(api, change, change.failedUpdates);
  let restored = inputs.restoreSnapshotId === undefined ? undefined : existing.outputs.__restored;
  const changedSinceRestore = restored !== undefined && content !== undefined;
  let updates =
    needsStackUpdate(change) ||
    isRepairedByUpdate(status) ||
    changedSinceRestore ||
    existing.outputs.__unfinished;

  if (isSuspended(status) && (updates || !suspended) && !(await resume(api, status, context))) updates = true;
  if (snapshotId) restored = await restore(context, api, snapshotId, !stack.disable_rollback);
  // A restore drops the stack's tags, so an update follows that too.
  if (updates) {
    context.record({ __restored: restored, __unfinished: true });
    const { method, body } = content ?? KEEP_CONTENT;
    const send = () => api.update({ method, body: { ...body, ...settingsBody(stack, change) } });
    try {
      await runAction(api, "UPDATE", context, send, !(inputs.disableRollback ?? stack.disable_rollback));
    } catch (error) {
      const cancels = context.signal.aborted && cancelsUpdates(inputs);
      const cancelled = cancels ? await cancelAfterTimeout(context, api, inputs) : undefined;
      if (cancelled) context.record({ status: cancelled.stack_status });
      throw error;
    }
  }
  const outputs = await finish(api, { ...inputs, suspended }, context);
  if (restored && (changedSinceRestore || !restored.digests)) {
    restored = await recordDigests(context, api, restored.snapshotId);
  }
  return { ...outputs, __restored: restored };
}

export async function update(context: Context, change: Update<Inputs, Outputs>): Promise<Outputs> {
  const api = await apiOf(context.session, change.existing);
  if (!api) throw stackDeletedError();
  try {
    return await runActions(context, api, change);
  } catch (error) {
    const stack = error instanceof ActionFailure ? await api.show().catch(() => undefined) : undefined;
    if (stack) context.record({ status: stack.stack_status });
    throw error;
  }
}
