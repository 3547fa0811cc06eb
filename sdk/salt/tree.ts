/** A file's values, each with the line that it came from. */
import * as pulumi from "@pulumi/pulumi";

export interface Origin {
  file: string;
  /** Worked out only for a message, since a whole pillar can be large. */
  line?: () => number;
}

export interface Scalar extends Origin {
  kind: "scalar";
  value: string | number | boolean | null;
  /** As it was typed, for where YAML takes text for something else: a MAC address, a name such as `no`. */
  text: string;
  /** Set once its references are resolved: whether a `${` was left that named nothing. */
  references?: "resolved" | "left";
}

export interface Mapping extends Origin {
  kind: "map";
  entries: Map<string, Tree>;
}

export type Tree =
  | Scalar
  | Mapping
  | (Origin & { kind: "list"; items: Tree[] })
  | (Origin & { kind: "output"; value: pulumi.Output<unknown> });

export const where = ({ file, line }: Origin): string =>
  line === undefined ? file : `${file}, line ${line()}`;

/** A fault in a Salt file. Its message starts with the file and the line. */
export class SaltFileError extends pulumi.RunError {
  constructor(origin: Origin, problem: string) {
    super(`${where(origin)}: ${problem}`);
  }
}

/** The tree of a value that the program supplies. */
export function treeOf(value: unknown, origin: Origin): Tree {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) {
    return { ...origin, kind: "output", value: pulumi.output<unknown>(value) };
  }
  if (Array.isArray(value))
    return { ...origin, kind: "list", items: value.map((item) => treeOf(item, origin)) };
  if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") {
    return { ...origin, kind: "scalar", value, text: String(value) };
  }
  if (typeof value !== "object" || value === null)
    return { ...origin, kind: "scalar", value: null, text: "" };
  const given = Object.entries(value).filter(([, child]) => child !== undefined);
  return {
    ...origin,
    kind: "map",
    entries: new Map(given.map(([key, child]) => [key, treeOf(child, origin)])),
  };
}

/** Salt's `extends`: maps merge at every depth, and anything else is replaced. */
export function overlay(base: Tree | undefined, top: Tree): Tree {
  if (base?.kind !== "map" || top.kind !== "map") return top;
  const entries = new Map(base.entries);
  for (const [key, value] of top.entries) entries.set(key, overlay(entries.get(key), value));
  return { ...top, entries };
}
