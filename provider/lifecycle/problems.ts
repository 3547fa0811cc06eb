/** Turns a schema's complaints into sentences with a path and a fix. None of them quotes a value. */
import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { InputError } from "./errors";
import { hasUnknown, type Path, UNKNOWN, valueAt } from "./paths";

type Issue = z.core.$ZodIssue;
type Schema = z.core.$ZodType;

/** The object schemas that a value at `path` may have to match. */
function objectsAt(schema: Schema, path: Path): z.ZodObject[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodLazy) {
    return objectsAt(schema.unwrap(), path);
  }
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => objectsAt(option, path));
  if (schema instanceof z.ZodPipe) return objectsAt(schema.in, path);
  const [step, ...rest] = path;
  if (step === undefined) return schema instanceof z.ZodObject ? [schema] : [];
  if (schema instanceof z.ZodArray) return objectsAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return objectsAt(schema.valueType, rest);
  const child = schema instanceof z.ZodObject ? (schema.shape as Record<string, Schema>)[step] : undefined;
  return child ? objectsAt(child, rest) : [];
}

export function suggestName(given: string, known: readonly string[]): string {
  const plain = (name: string) => name.toLowerCase().replace(/[_-]/g, "");
  const wanted = plain(given);
  const names = known.map(plain);
  const nearest = names.length > 0 ? closest(wanted, names) : "";
  const match =
    distance(wanted, nearest) <= Math.max(2, wanted.length / 3)
      ? nearest
      : names.find((name) => wanted.length > 2 && (name.startsWith(wanted) || wanted.startsWith(name)));
  const name = known[names.indexOf(match ?? "")];
  return name === undefined ? `Use one of: ${known.join(", ")}.` : `Did you mean "${name}"?`;
}

const TYPE_NAMES: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  number: "a number",
  object: "an object",
  record: "a map",
  string: "text",
};

function expectation(issue: { code?: string; expected?: string; values?: unknown[] }): string | undefined {
  if (issue.code === "invalid_type") return TYPE_NAMES[issue.expected ?? ""] ?? issue.expected;
  if (issue.code === "invalid_value") return issue.values?.map((value) => JSON.stringify(value)).join(" or ");
  return undefined;
}

function bound(origin: string, comparison: string, limit: number | bigint): string {
  if (origin === "string" && comparison === "at least" && limit === 1) return "must not be empty.";
  if (origin === "string") return `must be ${comparison} ${limit} characters long.`;
  if (origin === "array") return `must list ${comparison} ${limit}.`;
  return `must be ${comparison} ${limit}.`;
}

/** Used where the schema has no message of its own. */
const wording: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case "invalid_type":
    case "invalid_value": {
      const expected = expectation(issue);
      if (issue.input === undefined) return `is required. Set it to ${expected}.`;
      const given = TYPE_NAMES[Array.isArray(issue.input) ? "array" : typeof issue.input];
      const isOtherType = issue.code === "invalid_type" && issue.expected !== "int" && issue.input !== null;
      return isOtherType ? `must be ${expected}, not ${given}.` : `must be ${expected}.`;
    }
    case "invalid_union": {
      const choices = new Set(issue.errors.flat().flatMap((inner) => expectation(inner) ?? []));
      return choices.size > 0 ? `must be ${[...choices].join(", or ")}.` : undefined;
    }
    case "too_small":
      return bound(issue.origin, issue.inclusive ? "at least" : "more than", issue.minimum);
    case "too_big":
      return bound(issue.origin, issue.inclusive ? "at most" : "less than", issue.maximum);
    default:
      return undefined;
  }
};

export function inputErrorsIn(schema: z.ZodType, inputs: unknown): InputError[] {
  function describe(issue: Issue, base: Path): InputError[] {
    const path = [...base, ...(issue.path as Path)];
    const at = (where: Path, text: string) => new InputError(where, text);
    if (issue.code === "unrecognized_keys") {
      const known = [...new Set(objectsAt(schema, path).flatMap((object) => Object.keys(object.shape)))];
      return issue.keys.map((key) => at([...path, key], `is not a known input. ${suggestName(key, known)}`));
    }
    if (issue.code === "invalid_key") return issue.issues.map((inner) => at(path, inner.message));
    if (issue.code === "invalid_union") {
      // Where the value has the type of just one choice, that choice's complaints are the useful ones.
      const fitting = issue.errors.filter((all) => !all.some((one) => !one.path.length && expectation(one)));
      if (fitting.length === 1) return fitting.flat().flatMap((inner) => describe(inner, path));
    }
    const insideUnknown = path.some((_, length) => valueAt(inputs, path.slice(0, length)) === UNKNOWN);
    return insideUnknown || hasUnknown(valueAt(inputs, path)) ? [] : [at(path, issue.message)];
  }

  const issues = schema.safeParse(inputs, { error: wording }).error?.issues ?? [];
  return issues.flatMap((issue) => describe(issue, []));
}

export function problemsWith(schema: z.ZodType, inputs: unknown): string[] {
  return inputErrorsIn(schema, inputs).map(({ path, problem, message }) =>
    path.length > 0 ? message : problem,
  );
}
