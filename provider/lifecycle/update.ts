import { isDeepStrictEqual } from "node:util";
import { fieldsWith, replacingFields } from "./compare";
import type { AnyDefinition } from "./definition";
import { pick, touchesObject } from "./fields";
import { type Properties, readRequest, type Request } from "./meta";
import { runCall } from "./operation";
import { makePlan, type Plan } from "./plan";
import { hideSecrets, uniquePaths } from "./secrets";
import { decodeState, encodeFailure, encodeState, existingOf, type State, storedMeta } from "./state";
import { timeoutSeconds } from "./timeouts";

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

export function update(definition: AnyDefinition, olds: Properties, news: Properties) {
  const request = readRequest(news);
  return runCall(request.meta.urn, async (call) => {
    const recorded = decodeState(olds);
    hideSecrets(call, definition, recorded, request);
    const operation = call.withDeadline(timeoutSeconds(definition, request, "update"));

    const plan = await makePlan(definition, recorded, request, operation);
    const { state, context, inputs, repair } = plan;
    if (replacingFields(plan).length > 0 || state.unhealthy?.repair === "replace") {
      throw new Error(
        `This ${definition.noun} now has to be replaced. Nothing was changed; run \`pulumi up\` again.`,
      );
    }
    if (plan.refusals[0]) throw plan.refusals[0];

    const { id, location, origin, failedUpdates = [] } = state;
    const changed = new Set([...fieldsWith(plan, touchesObject), ...failedUpdates.flatMap(Object.keys)]);
    let outputs = { ...state.outputs };
    if (context && (changed.size > 0 || repair)) {
      const record = (more: Properties) => Object.assign(outputs, more);
      const existing = existingOf(definition, state);
      try {
        outputs = await definition.update(
          { ...context, record },
          { existing, inputs, changed, repair, failedUpdates },
        );
      } catch (error) {
        const failed = { ...stateAfterFailure(definition, plan, request, changed), outputs };
        throw encodeFailure(call, definition, failed, error, news);
      }
    }

    const name = inputs.name ?? state.name;
    const meta = storedMeta(definition, request);
    return {
      outs: encodeState(call, definition, {
        id,
        name,
        location,
        origin,
        inputs: request.inputs,
        outputs,
        meta,
      }),
    };
  });
}
