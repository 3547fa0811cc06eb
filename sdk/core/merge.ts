/** Combines inputs, leaving each output where it is: an `apply` over the whole would make all of it secret. */
import * as pulumi from "@pulumi/pulumi";

const isPending = (value: unknown) => pulumi.Output.isInstance(value) || value instanceof Promise;

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isPending(value);
}

export function withoutUndefined<T extends object>(values: T): T {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as T;
}

/** `change(input)`, at once if the input is a plain value. */
export function mapInput<T, U>(input: pulumi.Input<T>, change: (value: T) => U): pulumi.Input<U> {
  return isPending(input) ? pulumi.output(input).apply((value) => change(value as T)) : change(input);
}

function merge(base: unknown, top: unknown): unknown {
  if (top === undefined) return base;
  if (![base, top].every((value) => isMap(value) || isPending(value))) return top;
  if (!isMap(base) || !isMap(top))
    return pulumi.all([base, top]).apply(([under, over]) => merge(under, over));
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(top)) merged.set(key, merge(merged.get(key), value));
  return Object.fromEntries(merged);
}

/** Maps merge at every depth. Anything else in `top`, a list too, replaces what `base` has. */
export const deepMerge = <T>(base: T, top: T | undefined): T => merge(base, top) as T;
