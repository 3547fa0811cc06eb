/** Brings a stack to what the program says, through as many of Heat's actions as that takes. */
import { isDeepStrictEqual } from "node:util";
import type { Change, RecordingContext, Update } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import type { Session } from "../openstack";
import { act, ActionFailure, runAction, settled, vanished } from "./actions";
import type { Held, Stack, StackApi, UpdateRequest } from "./api";
import { digestsOf } from "./content";
import type { Restored, StackInputs, StackOutputs } from "./schema";
import { apiOf, outputsOf } from "./read";
import { heldRequest, KEEP_CONTENT, programRequest, settingsOf, tagsAfter } from "./requests";
import { isFailure } from "./status";

type StackChange = Change<StackInputs, StackOutputs>;

/** Whether it takes an update to mend a stack. A failed suspend or resume is first tried again. */
const needsUpdate = (status: string): boolean => isFailure(status) && !/^(SUSPEND|RESUME)/.test(status);

export const changesStack = ({ changed }: StackChange): boolean =>
  [...changed].some((field) => field !== "suspended");

export function snapshotToRestore({ existing, inputs, changed }: StackChange): string | undefined {
  const isDone = existing.outputs.__restored?.snapshotId === inputs.restoreSnapshotId;
  return changed.has("restoreSnapshotId") && !isDone ? inputs.restoreSnapshotId : undefined;
}

export async function snapshotContent(api: StackApi, id: string): Promise<Held> {
  const snapshot = await api.snapshot(id);
  if (snapshot?.status === "COMPLETE" && snapshot.data) return snapshot.data;
  const problem = snapshot ? `this snapshot is ${snapshot.status}` : "the stack has no snapshot with this id";
  throw new InputError("restoreSnapshotId", `${problem}. Give the id of a complete snapshot, or remove it.`);
}

/** What undoes a change made since a restore, if there was one. */
export async function backToSnapshot(api: StackApi, restored: Restored): Promise<UpdateRequest | undefined> {
  const { digests } = restored;
  if (!digests) return undefined;
  const held = await api.held(true);
  const now = digestsOf(held);
  if (isDeepStrictEqual(now, digests)) return undefined;
  const snapshot = await snapshotContent(api, restored.snapshotId);
  // A restore rewrites the template, to make each volume from its backup. The snapshot's would replace them.
  return heldRequest(
    now.template === digests.template ? { ...held, environment: snapshot.environment } : snapshot,
  );
}

/** Returns whether the stack still needs an update, which replaces the resources that would not resume. */
async function resume(api: StackApi, status: string, operation: Operation): Promise<boolean> {
  try {
    await runAction(api, "resume", operation);
    return false;
  } catch (error) {
    if (!(error instanceof ActionFailure) || !isFailure(status)) throw error;
    operation.warn(`Updating the stack, since it would not resume. ${error.message}`);
    return true;
  }
}

/** Suspends the stack if it should be, and returns it at rest with its outputs. */
export async function finish(api: StackApi, suspended: boolean, operation: Operation): Promise<Stack> {
  if (suspended && (await settled(api, operation)).stack_status !== "SUSPEND_COMPLETE") {
    await runAction(api, "suspend", operation);
  }
  return settled(api, operation, true);
}

type UpdateContext = RecordingContext<Session, StackOutputs>;

async function noteRestored(context: UpdateContext, api: StackApi, snapshotId: string): Promise<Restored> {
  const restored = { snapshotId, digests: digestsOf(await api.held(true)) };
  context.record({ __restored: restored });
  return restored;
}

async function restore(context: UpdateContext, api: StackApi, snapshotId: string, rollsBack: boolean) {
  await act(api, "RESTORE", () => api.restore(snapshotId), context, rollsBack);
  // At once: whatever fails from here on, a second restore would undo the work done since this one.
  context.record({ __restored: { snapshotId } });
  await settled(api, context);
  return noteRestored(context, api, snapshotId);
}

async function apply(context: UpdateContext, api: StackApi, change: Update<StackInputs, StackOutputs>) {
  const { existing, inputs } = change;
  const stack = await settled(api, context);
  const status = stack.stack_status;
  const suspended = inputs.suspended ?? status === "SUSPEND_COMPLETE";
  const earlier = [existing.inputs, ...change.failedUpdates];
  const settings = settingsOf(inputs, tagsAfter(stack.tags ?? [], earlier, inputs));
  const followsProgram = inputs.restoreSnapshotId === undefined;
  const snapshotId = snapshotToRestore(change);
  let restored = followsProgram ? undefined : existing.outputs.__restored;

  const repair = restored && snapshotId === undefined ? await backToSnapshot(api, restored) : undefined;
  const { method, body } = followsProgram
    ? programRequest(inputs, earlier, existing.imported)
    : (repair ?? KEEP_CONTENT);
  let updates =
    changesStack(change) || needsUpdate(status) || Boolean(repair ?? existing.outputs.__unfinished);

  if (/^(SUSPEND_|RESUME_FAILED)/.test(status) && (updates || !suspended)) {
    updates = (await resume(api, status, context)) || updates;
  }
  if (snapshotId !== undefined) restored = await restore(context, api, snapshotId, !stack.disable_rollback);
  // A restore drops the stack's tags, so an update follows that too.
  if (updates) {
    context.record({ __restored: restored, __unfinished: true });
    const send = () => api.update({ method, body: { ...body, ...settings } });
    await act(api, "UPDATE", send, context, !(inputs.disableRollback ?? stack.disable_rollback));
  }
  const result = await finish(api, suspended, context);
  if (restored && (repair || !restored.digests))
    restored = await noteRestored(context, api, restored.snapshotId);
  return { ...outputsOf(result, inputs, context), __restored: restored };
}

export async function update(
  context: UpdateContext,
  change: Update<StackInputs, StackOutputs>,
): Promise<StackOutputs> {
  const api = await apiOf(context.session, change.existing);
  if (!api) throw vanished();
  try {
    return await apply(context, api, change);
  } catch (error) {
    const left = error instanceof ActionFailure ? await api.show().catch(() => undefined) : undefined;
    if (left) context.record({ status: left.stack_status });
    throw error;
  }
}
