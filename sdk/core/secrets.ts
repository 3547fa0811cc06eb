import * as pulumi from "@pulumi/pulumi";
import { replaceOutput } from "./lazy-output";

/** Rebuilds plain data from the leaves up. Other objects, such as Pulumi's unknown, are leaves. */
export function mapDeep(value: unknown, map: (value: unknown) => unknown): unknown {
  if (Array.isArray(value)) return map(value.map((item) => mapDeep(item, map)));
  if (value?.constructor !== Object) return map(value);
  return map(Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mapDeep(child, map)])));
}

/** Pulumi's SDK leaves the inner mark on a value that the engine has marked as secret twice. */
export const withoutSecretMarks = (value: unknown): unknown => mapDeep(value, pulumi.runtime.unwrapRpcSecret);

/**
 * Takes those marks off a resource's outputs, which stay secret. The engine marks twice for `additionalSecretOutputs`,
 * and when an input with a secret part is secret as a whole in what a failure leaves.
 */
export function unwrapOutputs(resource: pulumi.Resource, names: readonly string[]): void {
  for (const name of new Set(names)) replaceOutput(resource, name, (own) => own.apply(withoutSecretMarks));
}
