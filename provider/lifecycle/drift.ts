/**
 * Drift that only a replacement could undo is left as it is, with a warning. To tell it from a change to the
 * program, state keeps the program's value of each input that has drifted.
 */
import type { AnyDefinition, Existing, Observation } from "./definition";
import { isSame, pick, type Values, withDefaults } from "./fields";
import type { Properties, Request } from "./meta";
import { matchesPattern } from "./paths";
import { observe, type State } from "./state";

/** The state to read the object with. A resource may only look for what its inputs name. */
export function asDeclared({ fields }: AnyDefinition, state: State): State {
  const declared = pick(state.declared ?? {}, (name) => fields[name]?.change === "replace");
  return { ...state, inputs: { ...state.inputs, ...declared } };
}

/** @param stated Inputs that the program gives for the first time. Where those differ, it asks for a change. */
export function observeDrift(
  definition: AnyDefinition,
  before: State,
  seen: Observation<Values, Properties>,
  stated: string[] = [],
): State {
  const after = observe(definition, before, seen);
  const complete = ({ inputs, origin }: State) =>
    withDefaults(definition.fields, inputs, origin !== undefined);
  const [program, real] = [{ ...complete(before), ...before.declared }, complete(after)];
  const declared = pick(
    program,
    (name) => !stated.includes(name) && !isSame(definition.fields[name], program[name], real[name]),
  );
  return { ...after, declared: Object.keys(declared).length > 0 ? declared : undefined };
}

/** Whether the program says of this input what it said before the drift, and does not want drift replaced. */
export function isOnlyDrift(
  { fields }: AnyDefinition,
  { declared = {}, imported }: Existing<Values, Properties>,
  { inputs, meta }: Request,
  name: string,
): boolean {
  if (!(name in declared) || meta.replaceOnChanges?.some((pattern) => matchesPattern(pattern, [name])))
    return false;
  return isSame(fields[name], declared[name], withDefaults(fields, inputs, imported)[name]);
}

/** The program's inputs, with the object's own values for `names`. */
export function withDrift(inputs: Values, real: Values, names: string[]): Values {
  return { ...pick(inputs, (name) => !names.includes(name)), ...pick(real, (name) => names.includes(name)) };
}

export function driftWarning(
  definition: AnyDefinition,
  existing: Existing<Values, Properties>,
  name: string,
) {
  const { noun, diff } = definition;
  const lost = diff?.dataLost?.(existing) ?? [];
  const value = existing.inputs[name];
  return (
    `${name} was changed outside Pulumi${typeof value === "string" ? `, to "${value}"` : ""}. It is left so, since ` +
    `undoing that would replace the ${noun}${lost.length > 0 ? ` and destroy ${lost.join(", ")}` : ""}. Make the ` +
    `program say the same, or set the resource option replaceOnChanges: ["${name}"] to have it replaced.`
  );
}
