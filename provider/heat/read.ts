/** Reports a stack as Heat has it. */
import { isDeepStrictEqual } from "node:util";
import type { Context, Observation } from "../lifecycle/definition";
import type { Operation } from "../lifecycle/operation";
import type { Session } from "../openstack";
import { ActionFailure, runAction, settle } from "./actions";
import { listStacks, type Stack, StackApi } from "./api";
import { digestsOf } from "./content";
import { CONTENT_FIELDS, type StackInputs, type StackOutputs } from "./schema";
import { observeContent } from "./observe";
import { hiddenDeclarations, MASK } from "./parameters";
import type { ExistingStack } from "./requests";
import { mayBeChecked, troubleOf } from "./status";

/** Heat answers 404 to a wrong name, so only a name that it has given may go in a path. */
export async function apiOf(session: Session, { id, outputs }: ExistingStack): Promise<StackApi | undefined> {
  const name = outputs.stackName ?? (await listStacks(session, { id }))[0]?.stack_name;
  return name === undefined ? undefined : new StackApi(session, name, id);
}

export function outputsOf(stack: Stack, inputs: StackInputs, operation: Operation): StackOutputs {
  const outputs = stack.outputs ?? [];
  const isWhole = !troubleOf(stack);
  for (const { output_key: key, output_error: error } of isWhole ? outputs : []) {
    if (error) operation.warn(`The output ${key} is null, because Heat could not work it out: ${error}`);
  }
  return {
    stackName: stack.stack_name,
    status: stack.stack_status,
    outputs: Object.fromEntries(outputs.map((output) => [output.output_key, output.output_value ?? null])),
    __hasHidden: Object.values(stack.parameters).includes(MASK) || hiddenDeclarations(inputs).length > 0,
  };
}

export async function read(
  context: Context<Session>,
  existing: ExistingStack,
): Promise<Observation<StackInputs, StackOutputs> | undefined> {
  const { inputs, imported } = existing;
  const api = await apiOf(context.session, existing);
  const stack = await api?.show(true);
  if (!api || !stack) return undefined;
  const { __restored: restored, __unfinished } = existing.outputs;
  const outputs = { ...outputsOf(stack, inputs, context), __restored: restored, __unfinished };
  let unhealthy = troubleOf(stack);
  const observed: Partial<StackInputs> = {
    name: stack.stack_name,
    tags: inputs.tags?.filter((tag) => stack.tags?.includes(tag)),
    timeoutMinutes: stack.timeout_mins ?? undefined,
    disableRollback: stack.disable_rollback,
    suspended: stack.stack_status === "SUSPEND_COMPLETE",
  };

  // The next `up` sends everything again. Until then, a secret in it could be read into a plain input.
  if (__unfinished) return { outputs, observed, unhealthy };

  if (restored?.digests && restored.snapshotId === inputs.restoreSnapshotId) {
    if (!isDeepStrictEqual(digestsOf(await api.held(true)), restored.digests)) {
      unhealthy ??= { reason: "it was changed after its snapshot was restored", repair: "update" };
    }
  } else if (inputs.restoreSnapshotId === undefined && CONTENT_FIELDS.some((field) => field in inputs)) {
    const held = await api.held(Object.keys(inputs.files ?? {}).length > 0);
    Object.assign(observed, observeContent(inputs, held, !imported));
  }
  return { outputs, observed, unhealthy };
}

export async function check(context: Context<Session>, existing: ExistingStack): Promise<void> {
  if (!existing.inputs.checkOnRefresh) return;
  const api = await apiOf(context.session, existing);
  const stack = await api?.show();
  if (!api || !stack || !mayBeChecked(stack.stack_status)) return;
  try {
    await runAction(api, "check", context);
  } catch (error) {
    if (!(error instanceof ActionFailure)) throw error;
    context.warn(error.message);
  }
  await settle(api, context);
}
