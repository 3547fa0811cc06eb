/** A cluster's tables decide which resources there are, so no provider's schema sees them. */
import * as pulumi from "@pulumi/pulumi";
import { isMap } from "../core/inputs";

export function refuse(path: string, problem: string): never {
  throw new pulumi.RunError(`${path}: ${problem}`);
}

export function requireMap(value: unknown, path: string, keys?: string[]): void {
  if (!isMap(value)) refuse(path, "must be a plain object. Only the values inside it can be outputs.");
  const unknown = keys && Object.keys(value).find((key) => !keys.includes(key));
  if (unknown !== undefined)
    refuse(path, `"${unknown}" is not a known input. Use one of: ${keys?.join(", ")}.`);
}

export function lookUp<T>(known: Record<string, T> = {}, table: string, name: unknown, path: string): T {
  if (typeof name !== "string") refuse(path, `must be the name of one of ${table}, as plain text.`);
  const found = Object.hasOwn(known, name) ? known[name] : undefined;
  if (found !== undefined) return found;
  const names = Object.keys(known).join(", ");
  return refuse(path, `"${name}" is not in ${table}. ${names ? `Use one of: ${names}.` : "Add it there."}`);
}
