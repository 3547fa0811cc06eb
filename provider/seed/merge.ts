import { isRecord } from "../lifecycle/paths";

/** A map in another program's format: cloud-config, Salt's configuration, or metadata. */
export type Mapping = Record<string, unknown>;

/** Maps merge at every depth. Anywhere else, lists included, `over` wins. */
export function deepMerge(base: Mapping, over: Mapping = {}): Mapping {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const under = merged.get(key);
    if (value !== undefined) {
      merged.set(key, isRecord(under) && isRecord(value) ? deepMerge(under, value) : value);
    }
  }
  return Object.fromEntries(merged);
}
