/** Compares the inputs in state with the program's. Nothing here talks to a service. */
import type { AnyDefinition, Existing, InputChanges } from "./definition";
import { driftWarning, isOnlyDrift, withDrift } from "./drift";
import { InputError } from "./errors";
import {
  type ChangeKind,
  type Fields,
  isSame,
  pick,
  touchesObject,
  type Values,
  withDefaults,
} from "./fields";
import type { Properties, Request } from "./meta";
import type { Operation } from "./operation";
import { changedPaths, matchesPattern, unknownPaths } from "./paths";

export interface Comparison {
  /** The inputs to arrive at, with defaults and the object's name. Unknown ones keep their old values. */
  inputs: Values;
  /** What the change of each input does. An input that has not changed is absent. */
  changes: Map<string, ChangeKind>;
  unknown: Set<string>;
  warnings: string[];
  refusals: InputError[];
  /** The inputs whose drift is left as it is, because undoing it would replace the object. */
  keptDrift: string[];
}

export function fieldsWith({ changes }: Comparison, wanted: (change: ChangeKind) => boolean): string[] {
  return [...changes].filter(([, change]) => wanted(change)).map(([name]) => name);
}

export const replacingFields = (comparison: Comparison): string[] =>
  fieldsWith(comparison, (change) => change === "replace");

/** What the descriptors alone say. */
export function compareFields(
  fields: Fields,
  existing: Existing<Values, Properties>,
  given: Values,
): Comparison {
  const unknown = new Set(unknownPaths(given).map((path) => String(path[0])));
  const inputs: Values = {
    name: existing.name,
    ...pick(withDefaults(fields, given, existing.imported), (name) => !unknown.has(name)),
    ...pick(existing.inputs, (name) => unknown.has(name)),
  };
  const changes = new Map<string, ChangeKind>();
  for (const [name, field] of Object.entries(fields)) {
    const before = existing.inputs[name];
    if (!unknown.has(name) && isSame(field, before, inputs[name])) continue;
    const mayBeLeftOut = existing.imported || before === field.serviceDefault;
    const leavesObjectAsItIs = given[name] === undefined && mayBeLeftOut && touchesObject(field.change);
    changes.set(name, leavesObjectAsItIs ? "state" : field.change);
  }
  return { inputs, changes, unknown, warnings: [], refusals: [], keptDrift: [] };
}

/**
 * What the descriptors say, amended by the resource's `diff.inputs` and then by `replaceOnChanges`.
 * @param operation With it, `diff.online` amends them too.
 */
async function compareAsWritten(
  definition: AnyDefinition,
  existing: Existing<Values, Properties>,
  request: Request,
  operation?: Operation,
): Promise<Comparison> {
  const comparison = compareFields(definition.fields, existing, request.inputs);
  const { inputs, changes, unknown, warnings, refusals } = comparison;
  const isInReplaceOnChanges = (name: string) => {
    const after = unknown.has(name) ? request.inputs[name] : inputs[name];
    const paths = changedPaths(existing.inputs[name], after, [name]);
    const covers = (pattern: string) => paths.some((path) => matchesPattern(pattern, path));
    return request.meta.replaceOnChanges?.some(covers) ?? false;
  };
  const amendable: InputChanges<Values> = {
    unknown: unknownPaths(request.inputs),
    given: request.inputs,
    get: (name) => changes.get(name),
    isReplacing: () =>
      [...changes].some(([name, change]) => change === "replace" || isInReplaceOnChanges(name)),
    set(name, change) {
      // The resource sees an unknown input's old value, so its "no change" proves nothing.
      if (unknown.has(name) && change !== "replace" && change !== "location") return;
      if (change === "none") changes.delete(name);
      else changes.set(name, change);
    },
    warn: (message) => warnings.push(message),
    refuse(path, problem) {
      if (unknown.size === 0) refusals.push(new InputError(path, problem));
    },
  };
  await definition.diff?.inputs?.(existing, inputs, amendable);
  if (operation) await definition.diff?.online?.(operation, existing, inputs, amendable);

  for (const name of changes.keys()) if (isInReplaceOnChanges(name)) changes.set(name, "replace");
  return comparison;
}

/** As `compareAsWritten`, but drift alone replaces nothing. */
export async function compare(
  definition: AnyDefinition,
  existing: Existing<Values, Properties>,
  request: Request,
  operation?: Operation,
): Promise<Comparison> {
  const asWritten = await compareAsWritten(definition, existing, request, operation);
  const replacing = replacingFields(asWritten).filter((name) => !asWritten.unknown.has(name));
  if (replacing.length === 0 || !replacing.every((name) => isOnlyDrift(definition, existing, request, name)))
    return asWritten;
  const inputs = withDrift(request.inputs, existing.inputs, replacing);
  const comparison = await compareAsWritten(definition, existing, { ...request, inputs }, operation);
  const warnings = replacing.map((name) => driftWarning(definition, existing, name));
  return { ...comparison, warnings: [...warnings, ...comparison.warnings], keptDrift: replacing };
}
