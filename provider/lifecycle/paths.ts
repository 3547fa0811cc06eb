/** Positions inside a resource's inputs, and the values found there. */

export type Path = readonly (string | number)[];

/** Pulumi's stand-in, during a preview, for a value that is not known yet. It can replace any type. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function childrenOf(value: unknown): [string | number, unknown][] {
  if (Array.isArray(value)) return [...(value as unknown[]).entries()];
  return isRecord(value) ? Object.entries(value) : [];
}

/** Every string and number, at any depth. */
export function textsIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  return childrenOf(value).flatMap(([, child]) => textsIn(child));
}

function childAt(value: unknown, step: string | number): unknown {
  if (typeof step === "number") return Array.isArray(value) ? value[step] : undefined;
  return isRecord(value) && Object.hasOwn(value, step) ? value[step] : undefined;
}

export const valueAt = (root: unknown, path: Path): unknown => path.reduce(childAt, root);

export function unknownPaths(value: unknown, path: Path = []): Path[] {
  if (value === UNKNOWN) return [path];
  if (!hasUnknown(value)) return [];
  return childrenOf(value).flatMap(([key, child]) => unknownPaths(child, [...path, key]));
}

export function hasUnknown(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return value === UNKNOWN;
  return Object.values(value).some(hasUnknown);
}

/** The deepest paths at which two values differ. */
export function changedPaths(before: unknown, after: unknown, path: Path = []): Path[] {
  const [olds, news] = [new Map(childrenOf(before)), new Map(childrenOf(after))];
  if (olds.size + news.size === 0) return JSON.stringify(before) === JSON.stringify(after) ? [] : [path];
  if (before === UNKNOWN || after === UNKNOWN) return [path];
  const keys = new Set([...olds.keys(), ...news.keys()]);
  return [...keys].flatMap((key) => changedPaths(olds.get(key), news.get(key), [...path, key]));
}

/** Writes a path as Pulumi does: `disks[0].sizeGiB`, `labels["a.b"]`. */
export function formatPath(path: Path): string {
  const steps = path.map((step) =>
    typeof step === "string" && /^[A-Za-z_][\w-]*$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join("").replace(/^\./, "");
}

/** Whether a change at `path` is one that a Pulumi property pattern, such as `disks[*].bus`, covers. */
export function matchesPattern(pattern: string, path: Path): boolean {
  const steps = [...pattern.matchAll(/\["((?:[^"\\]|\\.)*)"\]|[^.[\]]+/g)].map(
    ([plain, quoted]) => quoted?.replace(/\\(.)/g, "$1") ?? plain,
  );
  // A path that stops short of the pattern is an unknown, which may hide a change further down.
  return steps.every((step, index) => step === "*" || index >= path.length || step === String(path[index]));
}
