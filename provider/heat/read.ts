import { isDeepStrictEqual } from "node:util";
import type { Context, Existing, Marked, Observation, ReadContext, Search } from "../lifecycle/definition";
import { markTags, nonceInTags } from "../lifecycle/marks";
import type { Operation } from "../lifecycle/operation";
import { fromResponse, type Session } from "../openstack";
import { ActionFailure, runAction, waitUntilIdle } from "./actions";
import { findStack, listStacks, type Stack, StackApi } from "./api";
import { contentAsInputs } from "./content/drift";
import { digestsOf } from "./content/files";
import { hiddenDeclarations, MASK } from "./content/parameters";
import { CONTENT_FIELDS, fields, type Inputs, type Outputs } from "./fields";
import { mayBeChecked, unhealthyOf } from "./status";

export async function findMarked({ session }: Context<Session>, { mark }: Search): Promise<Marked[]> {
  const stacks = await listStacks(session, { tags_any: Object.values(markTags(mark)).join(",") });
  return stacks.map(({ id, tags }) => ({ id, nonce: nonceInTags(tags ?? []) }));
}

export async function findId({ session }: Context<Session>, reference: string) {
  return (await findStack(session, reference, "import"))?.id;
}

/** Heat answers 404 to a wrong name, so only a name that it has given may go in a path. */
export async function apiOf(session: Session, { id, outputs }: Existing<Inputs, Outputs>) {
  const name = outputs.stackName ?? (await listStacks(session, { id }))[0]?.stack_name;
  return name === undefined ? undefined : new StackApi(session, name, id);
}

export function outputsOf(stack: Stack, inputs: Inputs, operation: Operation): Outputs {
  const outputs = stack.outputs ?? [];
  for (const { output_key: key, output_error: error } of unhealthyOf(stack) ? [] : outputs) {
    if (error) operation.warn(`The output ${key} is null, because Heat could not resolve it: ${error}`);
  }
  return {
    stackName: stack.stack_name,
    status: stack.stack_status,
    outputs: Object.fromEntries(outputs.map((output) => [output.output_key, output.output_value ?? null])),
    __hasHidden: Object.values(stack.parameters).includes(MASK) || hiddenDeclarations(inputs).length > 0,
  };
}

async function runStackCheck(api: StackApi, operation: Operation): Promise<void> {
  const stack = await api.show();
  if (!stack || !mayBeChecked(stack.stack_status)) return;
  try {
    await runAction(api, "CHECK", operation);
  } catch (error) {
    if (!(error instanceof ActionFailure)) throw error;
    operation.warn(error.message);
  }
  await waitUntilIdle(api, operation);
}

export async function read(
  context: ReadContext<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const { inputs, imported } = existing;
  const api = await apiOf(context.session, existing);
  if (!api) return undefined;
  if (context.refreshing && inputs.checkOnRefresh) await runStackCheck(api, context);
  const stack = await api.show(true);
  if (!stack) return undefined;

  const { __restored, __unfinished } = existing.outputs;
  const outputs = { ...outputsOf(stack, inputs, context), __restored, __unfinished };
  const observed = {
    ...fromResponse(fields, stack, inputs),
    suspended: stack.stack_status === "SUSPEND_COMPLETE",
  };
  let unhealthy = unhealthyOf(stack);
  // The next `up` sends everything again. Until then, a secret in it could be read into a plain input.
  if (__unfinished) return { outputs, observed, unhealthy };

  if (__restored?.digests && __restored.snapshotId === inputs.restoreSnapshotId) {
    if (!isDeepStrictEqual(digestsOf(await api.content()), __restored.digests)) {
      unhealthy ??= { reason: "it was changed after its snapshot was restored", repair: "update" };
    }
  } else if (inputs.restoreSnapshotId === undefined && CONTENT_FIELDS.some((field) => field in inputs)) {
    const stored = await api.content(Object.keys(inputs.files ?? {}).length > 0);
    Object.assign(observed, contentAsInputs(inputs, stored, imported));
  }
  return { outputs, observed, unhealthy };
}
