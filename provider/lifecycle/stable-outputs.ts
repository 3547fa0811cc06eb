/**
 * The outputs that an update cannot change. The dynamic host has no preview of an update, so the SDK calls this
 * in the program's own process. It talks to no service.
 */
import { compare, fieldsWith } from "./compare";
import type { AnyDefinition } from "./definition";
import { isConnectionSetting, touchesObject } from "./fields";
import { type Properties, readRequest } from "./meta";
import { secretOutputs } from "./secrets";
import { decodeState, existingOf, optionsChanged, storedMeta } from "./state";
import { withInterruptedUpdates } from "./update-entry";

/** By name. A value may hold `UNKNOWN`, and `undefined` is known to be absent. */
export type StableOutputs = Record<string, { value: unknown; secret: boolean }>;

export async function stableOutputs(
  definition: AnyDefinition,
  olds: Properties,
  news: Properties,
): Promise<StableOutputs> {
  const request = readRequest(news);
  const state = withInterruptedUpdates(decodeState(definition, olds), request.meta);
  const existing = existingOf(definition, state);
  const comparison = await compare(definition, existing, request);
  const mayMove = definition.move?.isAskedFor(comparison.inputs) ?? false;
  const changed = new Set(
    fieldsWith(comparison, (change) => touchesObject(change) || (mayMove && isConnectionSetting(change))),
  );
  // With no cause in sight, it is drift that the refresh of this same preview found.
  const hasCause = comparison.changes.size > 0 || optionsChanged(definition, state, request);
  const repair = state.failure !== undefined || state.unhealthy !== undefined || !hasCause;
  const change = {
    existing,
    inputs: comparison.inputs,
    changed,
    unknown: comparison.unknown,
    given: request.inputs,
  };

  const secret = secretOutputs(definition, { ...state, meta: storedMeta(definition, request) });
  const stable = Object.entries(definition.outputs).flatMap(([name, output]): [string, unknown][] => {
    const value = state.outputs[name];
    const { stableUnless } = output;
    // A repair may redo any part, and a failed create has not recorded every output.
    if (repair) return stableUnless?.length === 0 && value !== undefined ? [[name, value]] : [];
    if (changed.size === 0 || stableUnless?.every((input) => !changed.has(input))) return [[name, value]];
    return output.afterUpdate ? [[name, output.afterUpdate(change)]] : [];
  });
  return Object.fromEntries(stable.map(([name, value]) => [name, { value, secret: secret.includes(name) }]));
}
