import type { AnyDefinition } from "./definition";
import { ownerOf } from "./marks";
import type { Properties } from "./meta";
import { runCall } from "./operation";
import { connectFromState } from "./location";
import { hideSecrets } from "./secrets";
import { decodeState, existingOf } from "./state";
import { timeoutSeconds } from "./timeouts";

/** @param replacementUrn Set when the object is deleted ahead of its replacement. */
export function remove(definition: AnyDefinition, olds: Properties, replacementUrn?: string): Promise<void> {
  const state = decodeState(olds);
  return runCall(state.meta.urn, async (call) => {
    hideSecrets(call, definition, state);
    const operation = call.withDeadline(timeoutSeconds(definition, state, "delete"));
    const context = await connectFromState(definition, state, operation);
    await definition.delete(
      { ...context, replacementOwner: replacementUrn && ownerOf(replacementUrn) },
      existingOf(definition, state),
    );
  });
}
