import type { AnyDefinition } from "./definition";
import type { Properties } from "./meta";
import { runCall } from "./operation";
import { connectFromState } from "./location";
import { hideSecrets } from "./secrets";
import { decodeState, existingOf } from "./state";
import { timeoutSeconds } from "./timeouts";

export function remove(definition: AnyDefinition, olds: Properties): Promise<void> {
  const state = decodeState(olds);
  return runCall(state.meta.urn, async (call) => {
    hideSecrets(call, definition, state);
    const operation = call.withDeadline(timeoutSeconds(definition, state, "delete"));
    await definition.delete(
      await connectFromState(definition, state, operation),
      existingOf(definition, state),
    );
  });
}
