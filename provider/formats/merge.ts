/** A map in another program's format, such as cloud-config or Salt's configuration. */
export type Mapping = Record<string, unknown>;

const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * Maps merge at every depth. Anything else in `top`, a list too, replaces what `base` has.
 * @param exception Is asked first about each pair of values, and returns `undefined` to leave them to that rule.
 */
export function deepMerge<T>(
  base: T,
  top: T | undefined,
  exception?: (base: unknown, top: unknown) => unknown,
): T {
  if (top === undefined) return base;
  const decided = exception?.(base, top);
  if (decided !== undefined) return decided as T;
  if (!isMapping(base) || !isMapping(top)) return top;
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(top)) {
    if (value !== undefined) merged.set(key, deepMerge(merged.get(key), value, exception));
  }
  return Object.fromEntries(merged) as T;
}
