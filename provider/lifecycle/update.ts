import { isDeepStrictEqual } from "node:util";
import { fieldsWith, replacingFields } from "./compare";
import type { AnyDefinition, Context } from "./definition";
import { withDrift } from "./drift";
import { pick, touchesObject } from "./fields";
import { connectFromState, isSameLocation } from "./location";
import { type Properties, readRequest, type Request } from "./meta";
import { afterUnfinishedMove, moveObject } from "./move";
import { type Call, runCall } from "./operation";
import { makePlan, type Plan } from "./plan";
import { hideSecrets, secretFields, uniquePaths } from "./secrets";
import {
  decodeState,
  encodeFailure,
  encodeState,
  existingOf,
  metaInState,
  type State,
  storedMeta,
  timeAfter,
} from "./state";
import { SETTLE_TIMEOUT_SECONDS, timeoutSeconds } from "./timeouts";
import { interruptedUpdates, updateEntryOf, withInterruptedUpdates } from "./update-entry";

function stateAfterFailure(
  definition: AnyDefinition,
  plan: Plan,
  request: Request,
  changed: Set<string>,
): State {
  const { state, changes } = plan;
  const meta = storedMeta(definition, request);
  const tried = pick(plan.inputs, (name) => changed.has(name));
  return {
    ...state,
    // How to reach and treat the object is the new program's, though the object is still the old one's.
    inputs: {
      ...pick(state.inputs, (name) => changed.has(name) || !changes.has(name)),
      ...pick(request.inputs, (name) => !changed.has(name) && changes.has(name)),
    },
    failedUpdates: [
      ...(state.failedUpdates ?? []).filter((earlier) => !isDeepStrictEqual(earlier, tried)),
      tried,
    ],
    meta: { ...meta, secrets: uniquePaths([...(state.meta.secrets ?? []), ...(meta.secrets ?? [])]) },
  };
}

/** Writes the journal's entry, and then has the resource change the object. */
async function updateObject(
  definition: AnyDefinition,
  call: Call,
  context: Context<unknown>,
  plan: Plan,
  changed: Set<string>,
  news: Properties,
  moveFile?: string,
): Promise<Pick<State, "outputs" | "updatedAt">> {
  const { state, inputs, repair } = plan;
  const request = readRequest(news);
  const journal = updateEntryOf(state, request.meta);
  await journal.lock(context);
  const updatedAt = timeAfter(state.updatedAt);
  const outputs = { ...state.outputs };
  try {
    const secret = [...secretFields(state), ...secretFields({ meta: storedMeta(definition, request) })];
    const update = {
      names: [...changed],
      values: pick(inputs, (name) => changed.has(name) && !secret.includes(name)),
    };
    await journal.write({
      updatedAt,
      updates: [...interruptedUpdates(state, request.meta), update],
      moveFile,
    });
    const record = (more: Properties) => Object.assign(outputs, more);
    const change = {
      existing: existingOf(definition, state),
      inputs,
      changed,
      repair,
      moved: plan.moved,
      failedUpdates: state.failedUpdates ?? [],
    };
    return { updatedAt, outputs: await definition.update({ ...context, record }, change) };
  } catch (error) {
    const failed = { ...stateAfterFailure(definition, plan, request, changed), outputs, updatedAt };
    throw encodeFailure(call, definition, failed, error, news);
  } finally {
    await journal.unlock();
  }
}

async function planUpdate(definition: AnyDefinition, call: Call, state: State, request: Request) {
  const operation = call.withDeadline(timeoutSeconds(definition, request, "update"));
  const plan = await makePlan(definition, state, request, operation);
  if (replacingFields(plan).length > 0 || plan.state.unhealthy?.repair === "replace") {
    throw new Error(
      `This ${definition.noun} now has to be replaced. Nothing was changed; run \`pulumi up\` again.`,
    );
  }
  if (plan.refusals[0]) throw plan.refusals[0];
  return plan;
}

/** Brings the object to the location that the program names, and plans the rest of the update there. */
async function planAndMove(
  definition: AnyDefinition,
  call: Call,
  recorded: State,
  news: Properties,
): Promise<Plan> {
  const request = readRequest(news);
  let state = recorded;
  if (state.movingTo) {
    const operation = call.withDeadline(SETTLE_TIMEOUT_SECONDS);
    const journal = updateEntryOf(state, request.meta);
    await journal.lock(operation);
    state = await afterUnfinishedMove(definition, state, operation, "settle", request).finally(() =>
      journal.unlock(),
    );
  }
  const plan = await planUpdate(definition, call, state, request);
  if (!plan.move) return plan;
  const { to, ends } = plan.move;
  if (![state.location, to.location].some((end) => isSameLocation(end, recorded.location))) {
    // The journal could not lead from the recorded location to a third one.
    const reason = `An earlier move to ${state.location.label} is now finished. Run \`pulumi up\` again for this one.`;
    throw encodeFailure(call, definition, state, new Error(reason), news);
  }
  const moved = await moveObject(definition, call, state, to, ends !== undefined, news);
  const rest = await planUpdate(definition, call, moved, request);
  const operation = call.withDeadline(timeoutSeconds(definition, request, "update"));
  return {
    ...rest,
    context: rest.context ?? (await connectFromState(definition, moved, operation)),
    moved: true,
  };
}

export function update(definition: AnyDefinition, olds: Properties, news: Properties) {
  const request = readRequest(news);
  return runCall(request.meta.urn, async (call) => {
    const recorded = withInterruptedUpdates(decodeState(definition, olds), request.meta);
    hideSecrets(call, definition, recorded, request);

    const plan = await planAndMove(definition, call, recorded, news);
    const { state, context } = plan;
    const moveFile = isSameLocation(state.location, recorded.location)
      ? undefined
      : updateEntryOf(recorded, request.meta).file;
    const changed = new Set([
      ...fieldsWith(plan, touchesObject),
      ...(state.failedUpdates ?? []).flatMap(Object.keys),
    ]);
    const hasWork = context && (changed.size > 0 || plan.repair || plan.moved);
    const { outputs, updatedAt } = hasWork
      ? await updateObject(definition, call, context, plan, changed, news, moveFile)
      : state;

    const { id, location, origin, createdAt } = state;
    const name = plan.inputs.name ?? state.name;
    const meta = metaInState(definition, request);
    const updated = {
      id,
      name,
      location,
      origin,
      createdAt,
      updatedAt,
      inputs: withDrift(request.inputs, state.inputs, plan.keptDrift),
      ...(plan.keptDrift.length > 0 && {
        declared: pick(state.declared ?? {}, (name) => plan.keptDrift.includes(name)),
        secretSinceRefresh: state.secretSinceRefresh,
      }),
      outputs,
      ...meta,
    };
    return { outs: encodeState(call, definition, updated) };
  });
}
