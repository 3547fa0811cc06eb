import type { dynamic } from "@pulumi/pulumi";
import type { AnyDefinition } from "./definition";
import { ASKING_SECONDS } from "./fields";
import { lookUp } from "./import";
import { type Properties, readRequest } from "./meta";
import { runCall } from "./operation";
import { connectFromState } from "./location";
import { withSecretsAt } from "./secrets";
import {
  decodeState,
  encodeState,
  existingOf,
  hideSecrets,
  observe,
  secretFields,
  secretOutputs,
  toWire,
} from "./state";

/** A class's `get`: there is no state yet, only the settings that reach the place. */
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
      call.withDeadline(ASKING_SECONDS),
    );
    return { id: state.id, props: encodeState(call, definition, state) };
  });
}

export function refresh(definition: AnyDefinition, olds: Properties): Promise<dynamic.ReadResult> {
  const recorded = decodeState(olds);
  return runCall(recorded.meta.urn, async (call) => {
    hideSecrets(call, definition, recorded);
    const context = await connectFromState(definition, recorded, call.withDeadline(ASKING_SECONDS));
    const existing = existingOf(definition, recorded);
    await definition.probe?.(context, existing);
    const seen = await definition.read(context, existing);
    if (!seen) return {};

    const state = observe(definition, recorded, seen);
    const wereSecret = secretOutputs(definition, recorded);
    const turnedSecret = secretOutputs(definition, state).filter((output) => !wereSecret.includes(output));
    if (turnedSecret.length > 0)
      state.secretSinceRefresh = [...(state.secretSinceRefresh ?? []), ...turnedSecret];
    const drifted = secretFields(state).filter((field) => state.inputs[field] !== recorded.inputs[field]);
    const secrets = [...(state.meta.secrets ?? []), ...drifted.map((field) => [field])];
    // Returning inputs is what lets the next preview show the drifted value beside the program's.
    const inputs = toWire(withSecretsAt({ ...state.inputs, __meta: state.meta }, secrets));
    return { id: state.id, props: encodeState(call, definition, state), inputs };
  });
}
