import type { AnyDefinition } from "./definition";
import { dropEntriesOfDeleted, dropSavedEntries, newestCreateOf } from "./journal-files";
import { connectFromState } from "./location";
import { ownerOf } from "./marks";
import type { Properties } from "./meta";
import { afterUnfinishedMove } from "./move";
import { runCall } from "./operation";
import type { Run } from "./run";
import { hideSecrets } from "./secrets";
import { decodeState, existingOf } from "./state";
import { timeoutSeconds } from "./timeouts";
import { withInterruptedUpdates } from "./update-entry";

export function remove(definition: AnyDefinition, olds: Properties, run: Run): Promise<void> {
  const state = decodeState(definition, olds);
  return runCall(state.meta.urn, async (call) => {
    hideSecrets(call, definition, state);
    dropSavedEntries(state);
    const newest = run.newestCreateOf(state) ?? newestCreateOf(state);
    if (newest !== undefined && newest > (state.createdAt ?? "")) {
      return call.log(
        "warning",
        `Nothing was deleted: the ${definition.noun} ${state.id} is now the one that replaced this one. ` +
          "If an interrupted run's was taken over and you want a new one, replace it again.",
      );
    }
    const operation = call.withDeadline(timeoutSeconds(definition, state, "delete"));
    const interrupted = withInterruptedUpdates(state, state.meta);
    const settled = await afterUnfinishedMove(definition, interrupted, operation, "settle");
    const context = await connectFromState(definition, settled, operation);
    const replacementUrn = run.replacementUrns.get(state.id);
    const urn = replacementUrn ?? state.meta.urn;
    const inputs = run.newInputs.get(urn);
    await definition.delete(
      {
        ...context,
        successor: inputs && { owner: ownerOf(urn), inputs },
        replacementOwner: replacementUrn && ownerOf(replacementUrn),
        replacementId: run.replacementOf(state),
      },
      existingOf(definition, state),
    );
    dropEntriesOfDeleted(state);
    dropEntriesOfDeleted(settled);
  });
}
