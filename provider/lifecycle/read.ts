import type { dynamic } from "@pulumi/pulumi";
import type { AnyDefinition } from "./definition";
import { asDeclared, observeDrift } from "./drift";
import { lookUp } from "./import";
import { dropSavedEntries } from "./journal-files";
import { connectFromState } from "./location";
import { type Properties, readRequest } from "./meta";
import { afterUnfinishedMove } from "./move";
import { runCall } from "./operation";
import { hideSecrets, secretFields, secretOutputs, withSecretsAt } from "./secrets";
import { decodeState, encodeState, existingOf, requestOf, toJson } from "./state";
import { READ_ONLY_TIMEOUT_SECONDS } from "./timeouts";
import { withInterruptedUpdates } from "./update-entry";

/** A class's `get`: there is no state yet, only the settings that reach the location. */
export function get(
  definition: AnyDefinition,
  reference: string,
  given: Properties,
): Promise<dynamic.ReadResult> {
  const request = readRequest(given);
  return runCall(request.meta.urn, async (call) => {
    hideSecrets(call, definition, request);
    const state = await lookUp(
      definition,
      request,
      { by: "get", reference },
      call.withDeadline(READ_ONLY_TIMEOUT_SECONDS),
    );
    return { id: state.id, props: encodeState(call, definition, state) };
  });
}

export function refresh(definition: AnyDefinition, olds: Properties): Promise<dynamic.ReadResult> {
  const recorded = decodeState(definition, olds);
  return runCall(recorded.meta.urn, async (call) => {
    hideSecrets(call, definition, recorded);
    dropSavedEntries(recorded);
    const operation = call.withDeadline(READ_ONLY_TIMEOUT_SECONDS);
    const interrupted = withInterruptedUpdates(recorded, recorded.meta);
    // State keeps both ends of an unfinished move, for the update or delete that settles it.
    const located = await afterUnfinishedMove(definition, interrupted, operation, "locate");
    const context = await connectFromState(definition, located, operation);
    const declared = asDeclared(definition, recorded);
    const seen = await definition.read({ ...context, refreshing: true }, existingOf(definition, declared));
    if (!seen) return {};

    const state = observeDrift(definition, declared, seen);
    const wereSecret = secretOutputs(definition, recorded);
    const turnedSecret = secretOutputs(definition, state).filter((output) => !wereSecret.includes(output));
    const drifted = secretFields(state).filter((field) => state.inputs[field] !== recorded.inputs[field]);
    const sinceRefresh = new Set([...(state.secretSinceRefresh ?? []), ...turnedSecret, ...drifted]);
    if (sinceRefresh.size > 0) state.secretSinceRefresh = [...sinceRefresh];
    const wholly = secretFields(state).filter((field) => sinceRefresh.has(field));
    const secrets = [...(state.meta.secrets ?? []), ...wholly.map((field) => [field])];
    // Returning inputs is what lets the next preview show the drifted value beside the program's.
    const inputs = toJson(withSecretsAt({ ...state.inputs, __meta: requestOf(state).meta }, secrets));
    return { id: state.id, props: encodeState(call, definition, state), inputs };
  });
}
