import { isDeepStrictEqual } from "node:util";
import { assess } from "./assess";
import type { AnyDefinition } from "./definition";
import { recordedFailure } from "./failure";
import { pick, timeoutSeconds, touchesObject } from "./fields";
import { type Properties, readRequest } from "./meta";
import { runCall } from "./operation";
import { fieldsWith, replacingFields } from "./plan";
import { uniquePaths } from "./secrets";
import { decodeState, encodeState, existingOf, hideSecrets, type State, storedMeta } from "./state";

export function update(definition: AnyDefinition, olds: Properties, news: Properties) {
  const request = readRequest(news);
  return runCall(request.meta.urn, async (call) => {
    const recorded = decodeState(olds);
    hideSecrets(call, definition, recorded);
    hideSecrets(call, definition, request);
    const operation = call.withDeadline(timeoutSeconds(definition, request, "update"));
    const { plan, state, context, repair } = await assess(definition, recorded, request, operation);
    if (replacingFields(plan).length > 0 || state.unhealthy?.repair === "replace") {
      throw new Error(
        `This ${definition.noun} now has to be replaced. Nothing was changed; run \`pulumi up\` again.`,
      );
    }
    if (plan.refusals[0]) throw plan.refusals[0];

    const meta = storedMeta(definition, request);
    const failedUpdates = state.failedUpdates ?? [];
    const changed = new Set([...fieldsWith(plan, touchesObject), ...failedUpdates.flatMap(Object.keys)]);
    let outputs = { ...state.outputs };
    if (context && (changed.size > 0 || repair)) {
      const record = (more: State["outputs"]) => Object.assign(outputs, more);
      const existing = existingOf(definition, state);
      try {
        outputs = await definition.update(
          { ...context, record },
          { existing, inputs: plan.inputs, changed, repair, failedUpdates },
        );
      } catch (error) {
        const attempt = pick(plan.inputs, (field) => changed.has(field));
        const failed: State = {
          ...state,
          // How to reach and treat the object is the new program's, though the object is still the old one's.
          inputs: {
            ...pick(state.inputs, (field) => changed.has(field) || !plan.effects.has(field)),
            ...pick(request.inputs, (field) => !changed.has(field) && plan.effects.has(field)),
          },
          outputs,
          failedUpdates: [
            ...failedUpdates.filter((earlier) => !isDeepStrictEqual(earlier, attempt)),
            attempt,
          ],
          meta: { ...meta, secrets: uniquePaths([...(state.meta.secrets ?? []), ...(meta.secrets ?? [])]) },
        };
        throw recordedFailure(call, definition, failed, error, news);
      }
    }

    const { id, location, origin } = state;
    const name = plan.inputs.name ?? state.name;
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
