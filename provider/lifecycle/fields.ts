/** Reads a definition's table of fields. */
import { isDeepStrictEqual } from "node:util";
import type { AnyDefinition, ChangeKind, Rule, Values } from "./definition";
import type { Meta, Request } from "./meta";
import { childrenOf, type Path, valueAt } from "./paths";
import { uniquePaths } from "./secrets";

export function ruleOf(definition: AnyDefinition, field: string): Rule<unknown> {
  const rule = definition.fields[field] ?? "state";
  return typeof rule === "string" ? { effect: rule } : rule;
}

export const touchesObject = (effect?: ChangeKind): boolean => effect === "update" || effect === "replace";
export const isRoute = (effect?: ChangeKind): boolean => effect === "connection" || effect === "location";

function isEmpty(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && childrenOf(value).length === 0);
}

/** An empty list or map says the same as none at all. */
export function isSame(definition: AnyDefinition, field: string, a: unknown, b: unknown): boolean {
  if (a === undefined || b === undefined) return isEmpty(a) && isEmpty(b);
  return isDeepStrictEqual(a, b) || (ruleOf(definition, field).same?.(a, b) ?? false);
}

export function pick(values: Values, keep: (field: string) => boolean): Values {
  return Object.fromEntries(Object.entries(values).filter(([field]) => keep(field)));
}

/** What a program leaves out of an imported object is unmanaged, so no default may describe the object. */
export function withDefaults(definition: AnyDefinition, inputs: Values, imported = false): Values {
  const applies = (field: string) => !imported || !touchesObject(ruleOf(definition, field).effect);
  return { ...pick(definition.defaults ?? {}, applies), ...inputs };
}

export function secretPaths(definition: AnyDefinition, { inputs, meta }: Request): Path[] {
  const credentials = definition.credentials?.(inputs) ?? [];
  const given = credentials.filter((path) => valueAt(inputs, path) !== undefined);
  return uniquePaths([...(meta.secrets ?? []), ...given]);
}

export function timeoutSeconds(
  definition: AnyDefinition,
  { inputs, meta }: Request,
  verb: keyof NonNullable<Meta["timeouts"]>,
): number {
  return meta.timeouts?.[verb] ?? (definition.timeoutMinutes?.(withDefaults(definition, inputs)) ?? 10) * 60;
}

/** The deadline of calls that only ask: `check`, `diff` and `read`. They may have to fetch an image. */
export const ASKING_SECONDS = 30 * 60;
