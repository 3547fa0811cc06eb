/** Combines inputs, leaving each output where it is: an `apply` over the whole would make all of it secret. */
import * as pulumi from "@pulumi/pulumi";
import { deepMerge } from "../../provider/formats/merge";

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

/** `deepMerge`, which waits for an output only where it may have to be merged with a map. */
export function mergeInputs<T>(base: T, top: T | undefined): T {
  return deepMerge(base, top, (under, over) => {
    const both = [under, over];
    if (!both.some(isPending)) return undefined;
    if (!both.every((value) => isMap(value) || isPending(value))) return over;
    return pulumi.all(both).apply(([lower, upper]) => mergeInputs<unknown>(lower, upper));
  });
}
