/** Templates and environments travel as JSON text, which keeps each number as it was written. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../lifecycle/paths";

export type Json = Record<string, unknown>;

export function recordAt(parent: unknown, key: string): Json {
  const child = isRecord(parent) ? parent[key] : undefined;
  return isRecord(child) ? child : {};
}

/** Text that is not a JSON object gives an empty one. */
export function parseJson(text: string | undefined): Json {
  try {
    const value: unknown = JSON.parse(text ?? "{}");
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}

/** Numbers are compared as written, since `JSON.parse` takes `1.0` for `1` and rounds long ones. */
export function parseExactly(json: string): Json {
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;
  return parseJson(json.replace(tokens, (token, number) => (number ? `{"\\u0000":"${token}"}` : token)));
}

export const isSameJson = (a: string, b: string): boolean =>
  isDeepStrictEqual(parseExactly(a), parseExactly(b));

/** Equal for equal JSON, whatever the order of its keys. */
export function digestOf(value: unknown): string {
  const sorted = (_key: string, part: unknown) =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex");
}

/** Heat reads an environment's text as YAML 1.1, which is not quite a superset of JSON. */
export function asYaml(json: string): string {
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d+)(?=e)|[\d.]+|(:)/g;
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json
    .replace(tokens, (token, whole, colon) => (whole ? `${token}.0` : colon ? ": " : token))
    .replace(/[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g, escape);
}
