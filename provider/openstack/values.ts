/** What it means for two values of an input to be the same. */
import { isDeepStrictEqual } from "node:util";

export const isSameSet = (a: string[], b: string[]): boolean => isDeepStrictEqual(new Set(a), new Set(b));

/** Glance's properties and Zun's variables, labels and hints hold only text. */
export function asText(values: Record<string, string | number | boolean> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, String(value)]));
}

/** The inputs that differ from `olds`, or all of them for a new object. */
export function changedSince<I extends object>(olds: I | undefined, inputs: Partial<I>): Partial<I> {
  const isNew = ([field, value]: [string, unknown]) => !isDeepStrictEqual(olds?.[field as keyof I], value);
  return Object.fromEntries(Object.entries(inputs).filter(isNew)) as Partial<I>;
}

/** The entries of a map on the service that the program declares. Other people's are left out. */
export function declaredPart(
  onService: Record<string, string> = {},
  declared: object = {},
): Record<string, string> {
  return Object.fromEntries(Object.entries(onService).filter(([key]) => Object.hasOwn(declared, key)));
}
