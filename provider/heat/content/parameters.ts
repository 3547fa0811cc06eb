/** What a template says about its parameters, and what their values mean to Heat. */
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../lifecycle/errors";
import { pick } from "../../lifecycle/fields";
import { isRecord } from "../../lifecycle/paths";
import { suggestName } from "../../lifecycle/problems";
import type { Content } from "../fields";
import { type Json, parseJson, recordAt } from "./json";

/** What Heat shows in place of a hidden value. */
export const MASK = "******";

export interface Declaration {
  type: string;
  hidden: boolean;
  default?: unknown;
}

const isTrue = (value: unknown) => /^(1|t|true|on|y|yes)$/i.test(String(value).trim());

/** Reads both HOT and the CloudFormation format, which spells the same things with capitals. */
export function declarationsIn(template: Json): Map<string, Declaration> {
  const declared = Object.entries({
    ...recordAt(template, "parameters"),
    ...recordAt(template, "Parameters"),
  });
  return new Map(
    declared.map(([name, value]) => {
      const { type, Type, hidden, NoEcho, Default, ...rest } = isRecord(value) ? value : ({} as Json);
      const kind = String(type ?? Type).toLowerCase();
      const fallback = rest.default ?? Default ?? undefined;
      return [name, { type: kind.replaceAll("_", ""), hidden: isTrue(hidden ?? NoEcho), default: fallback }];
    }),
  );
}

/** The hidden parameters of the template and of those nested in it. */
export function hiddenDeclarations({ template, files = {} }: Content): [string, Declaration][] {
  return [template, ...Object.values(files)]
    .flatMap((text) => [...declarationsIn(parseJson(text))])
    .filter(([, { hidden }]) => hidden);
}

export function hiddenValues(content: Content): unknown[] {
  const environment = parseJson(content.environment);
  const sources = [
    content.parameters ?? {},
    recordAt(environment, "parameters"),
    recordAt(environment, "parameter_defaults"),
  ];
  return hiddenDeclarations(content).flatMap(([name, declared]) => [
    declared.default,
    ...sources.map((source) => source[name]),
  ]);
}

/** As Python's `str`, which is what Heat makes of a value where it wants text. */
function asText(value: unknown): unknown {
  if (typeof value === "boolean") return value ? "True" : "False";
  return typeof value === "number" ? String(value) : value;
}

function meaningOf(value: unknown, type: string | undefined): unknown {
  if (value === undefined || value === null) return undefined;
  switch (type) {
    case "number":
      // Two long numbers that differ could round to one.
      return typeof value === "string" && /^\s*-?[\d.]{1,15}\s*$/.test(value) ? Number(value) : value;
    case "boolean":
      return isTrue(value);
    case "commadelimitedlist":
      if (typeof value === "string") return value === "" ? [] : value.split(",");
      return Array.isArray(value) ? value.map(asText) : value;
    case "json":
      try {
        return typeof value === "string" ? JSON.parse(value) : value;
      } catch {
        return value;
      }
    default:
      return asText(value);
  }
}

export function isSameValue(a: unknown, b: unknown, declared: Declaration | undefined): boolean {
  return isDeepStrictEqual(meaningOf(a, declared?.type), meaningOf(b, declared?.type));
}

export function isSameParameters(a: Json, b: Json, template: Json): boolean {
  const declared = declarationsIn(template);
  return Object.keys({ ...a, ...b }).every((name) => isSameValue(a[name], b[name], declared.get(name)));
}

/** `null` leaves a parameter to its default, as leaving it out does. */
export function withoutNulls(parameters: Json): Json {
  return pick(parameters, (name) => parameters[name] !== null);
}

export function refuseUndeclared(parameters: Json, template: Json): void {
  const names = [...declarationsIn(template).keys()];
  const undeclared = Object.keys(withoutNulls(parameters)).find((name) => !names.includes(name));
  if (undeclared === undefined) return;
  const fix = names.length > 0 ? suggestName(undeclared, names) : "It has none, so remove this one.";
  throw new InputError(["parameters", undeclared], `the template has no such parameter. ${fix}`);
}
