/** Compares state with the program. Nothing here talks to a service. */
import type { AnyDefinition, ChangeKind, Values, InputChanges } from "./definition";
import { InputError } from "./errors";
import { isSame, pick, ruleOf, touchesObject, withDefaults } from "./fields";
import type { Request } from "./meta";
import { changedPaths, matchesPattern, unknownPaths } from "./paths";
import { existingOf, type State } from "./state";

export interface Plan {
  /** The inputs to arrive at, with defaults and the object's name. Unknown ones keep their old values. */
  inputs: Values;
  effects: Map<string, ChangeKind>;
  unknown: Set<string>;
  warnings: string[];
  refusals: InputError[];
}

export function fieldsWith(plan: Plan, wanted: (effect: ChangeKind) => boolean): string[] {
  return [...plan.effects].filter(([, effect]) => wanted(effect)).map(([field]) => field);
}

export const replacingFields = (plan: Plan): string[] => fieldsWith(plan, (effect) => effect === "replace");

/** What the table of fields alone says. */
export function planFromTable(definition: AnyDefinition, state: State, given: Values): Plan {
  const existing = existingOf(definition, state);
  const unknown = new Set(unknownPaths(given).map((path) => String(path[0])));
  const inputs: Values = {
    name: state.name,
    ...pick(withDefaults(definition, given, existing.imported), (field) => !unknown.has(field)),
    ...pick(existing.inputs, (field) => unknown.has(field)),
  };
  const effects = new Map<string, ChangeKind>();
  for (const field of Object.keys(definition.fields)) {
    if (!unknown.has(field) && isSame(definition, field, existing.inputs[field], inputs[field])) continue;
    const { effect } = ruleOf(definition, field);
    const released = existing.imported && given[field] === undefined && touchesObject(effect);
    effects.set(field, released ? "state" : effect);
  }
  return { inputs, effects, unknown, warnings: [], refusals: [] };
}

export async function makePlan(definition: AnyDefinition, state: State, request: Request): Promise<Plan> {
  const plan = planFromTable(definition, state, request.inputs);
  const existing = existingOf(definition, state);
  const changes: InputChanges<Values> = {
    unknown: unknownPaths(request.inputs),
    given: request.inputs,
    get: (field) => plan.effects.get(field),
    set(field, effect) {
      // The hook sees an unknown input's old value, so its "no change" proves nothing.
      if (plan.unknown.has(field) && effect !== "replace" && effect !== "location") return;
      if (effect === "none") plan.effects.delete(field);
      else plan.effects.set(field, effect);
    },
    warn: (message) => plan.warnings.push(message),
    refuse: (path, problem) => plan.refusals.push(new InputError(path, problem)),
  };
  await definition.compare?.(existing, plan.inputs, changes);

  for (const field of plan.effects.keys()) {
    const after = plan.unknown.has(field) ? request.inputs[field] : plan.inputs[field];
    const paths = changedPaths(existing.inputs[field], after, [field]);
    const covers = (pattern: string) => paths.some((path) => matchesPattern(pattern, path));
    if (request.meta.replaceOnChanges?.some(covers)) plan.effects.set(field, "replace");
  }
  if (plan.unknown.size > 0) plan.refusals = [];
  return plan;
}
