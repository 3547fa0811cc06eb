import * as pulumi from "@pulumi/pulumi";

/** Rebuilds plain data from the leaves up. Other objects, such as Pulumi's unknown, are leaves. */
export function mapDeep(value: unknown, map: (value: unknown) => unknown): unknown {
  if (Array.isArray(value)) return map(value.map((item) => mapDeep(item, map)));
  if (value?.constructor !== Object) return map(value);
  return map(Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mapDeep(child, map)])));
}

/** Pulumi's SDK leaves the inner mark on a value that the engine has marked as secret twice. */
export const withoutSecretMarks = (value: unknown): unknown => mapDeep(value, pulumi.runtime.unwrapRpcSecret);
