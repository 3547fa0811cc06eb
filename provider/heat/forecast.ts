/**
 * Which resources an update destroys.
 *
 * Heat's own preview resolves no reference between resources, so it calls a port replaced merely because it is
 * on the stack's own network. Such a resource is also "replaced" by an update that changes nothing. It is
 * reported only if one of its properties, or something that it refers to, is about to change.
 */
import { isDeepStrictEqual } from "node:util";
import { childrenOf } from "../lifecycle/paths";
import type { PreviewedResource, ResourceChanges } from "./api";
import { type Inner, keyOf, lineageOf, listed } from "./inner";
import { type Json, recordAt } from "./json";

/** One version of the stack's definition. */
export interface Version {
  /** The stack's own template and those in its files. */
  templates: Json[];
  /** Its resources with their properties, as Heat previews a create. */
  resources: PreviewedResource[];
}

export interface Evidence {
  stackName: string;
  existing: Inner[];
  changes: ResourceChanges;
  /** What Heat says of an update that changes nothing. */
  idle: ResourceChanges;
  /** Absent where they cannot be had, or the resources may be at neither. */
  versions?: { before: Version; after: Version };
}

interface Reference {
  target: string;
  /** For an attribute, all that was asked for. */
  attribute?: unknown;
}

function referencesIn(value: unknown): Reference[] {
  return childrenOf(value).flatMap(([key, child]): Reference[] => {
    if ((key === "get_resource" || key === "Ref") && typeof child === "string") return [{ target: child }];
    const isAttribute = (key === "get_attr" || key === "Fn::GetAtt") && Array.isArray(child);
    return [...(isAttribute ? [{ target: String(child[0]), attribute: child }] : []), ...referencesIn(child)];
  });
}

/** Resources of one name in several templates are taken together, which can only add a warning. */
function referencesByName({ templates }: Version): Map<string, Reference[]> {
  const byName = new Map<string, Reference[]>();
  for (const template of templates) {
    const resources = { ...recordAt(template, "resources"), ...recordAt(template, "Resources") };
    for (const [name, definition] of Object.entries(resources)) {
      byName.set(name, [...(byName.get(name) ?? []), ...referencesIn(definition)]);
    }
  }
  return byName;
}

const spelled = (references: Reference[] = []) => new Set(references.map((one) => JSON.stringify(one)));

/** Heat's previews name a nested stack after its path, or by its real name. */
const labelOf = ({ stack_name, resource_name }: PreviewedResource) => `${stack_name}-${resource_name}`;

function changedProperties(before: Version, after: Version): Map<string, string[]> {
  const olds = new Map(before.resources.map((resource) => [labelOf(resource), resource]));
  return new Map(
    after.resources.map((resource) => {
      const old = olds.get(labelOf(resource));
      const [a = {}, b = {}] = [old?.properties, resource.properties];
      const changed = Object.keys({ ...a, ...b }).filter((key) => !isDeepStrictEqual(a[key], b[key]));
      return [labelOf(resource), old?.resource_type === resource.resource_type ? changed.sort() : ["type"]];
    }),
  );
}

/** Why each doubtful resource may be replaced, for those that may. */
function suspicions(evidence: Evidence, replaced: Inner[], doubtful: Inner[]): Map<Inner, string> {
  const { stackName, existing, versions } = evidence;
  if (!versions) return new Map(doubtful.map((resource) => [resource, "Heat cannot tell"]));
  const properties = changedProperties(versions.before, versions.after);
  const [olds, news] = [referencesByName(versions.before), referencesByName(versions.after)];
  const holders = new Set(existing.map(({ path }) => keyOf(path.slice(0, -1))));
  /** Those that may get a new id, and those whose attributes may change. */
  const renewed = new Set(replaced.map(({ path }) => keyOf(path)));
  const altered = new Set(replaced.flatMap(({ path }) => lineageOf(path).map(keyOf)));

  function causeAt(level: string[]): string | undefined {
    const name = level.at(-1) ?? "";
    if (!isDeepStrictEqual(spelled(olds.get(name)), spelled(news.get(name)))) return "its references change";
    for (const { target, attribute } of news.get(name) ?? []) {
      const key = keyOf([...level.slice(0, -1), target]);
      const readsAttributes = attribute !== undefined || holders.has(key);
      if (renewed.has(key) || (readsAttributes && altered.has(key))) return `it uses ${key}`;
    }
    return undefined;
  }

  const causes = new Map<Inner, string>();
  for (let known = -1; known < causes.size;) {
    known = causes.size;
    for (const resource of existing.filter((one) => !causes.has(one))) {
      const changed = properties.get([stackName, ...resource.path].join("-")) ?? [];
      const cause =
        changed.length > 0
          ? `a change to ${changed.join(" and ")}`
          : lineageOf(resource.path).map(causeAt).findLast(Boolean);
      if (cause === undefined) continue;
      causes.set(resource, cause);
      for (const level of lineageOf(resource.path)) altered.add(keyOf(level));
      if (doubtful.includes(resource)) renewed.add(keyOf(resource.path));
    }
  }
  return new Map([...causes].filter(([resource]) => doubtful.includes(resource)));
}

/** The warnings for a preview. */
export function forecast(evidence: Evidence): string[] {
  const { stackName, existing, changes } = evidence;
  const byLabel = new Map(
    existing.flatMap((resource): [string, Inner][] => [
      [[stackName, ...resource.path].join("-"), resource],
      [`${resource.stackName}-${resource.path.at(-1)}`, resource],
    ]),
  );
  const find = (previewed: PreviewedResource): Inner =>
    byLabel.get(labelOf(previewed)) ?? {
      path: [previewed.parent_resource ?? [], previewed.resource_name].flat(),
      type: previewed.resource_type,
      status: "",
      reason: "",
      stackName: previewed.stack_name,
    };
  const idle = new Set(evidence.idle.replaced.map(find));
  const isDoubtful = (resource: Inner) => idle.has(resource) && !resource.status.endsWith("_FAILED");
  // Heat "replaces" a resource that it never got as far as making.
  const wasMade = ({ status }: Inner) => status !== "INIT_COMPLETE";
  const named = changes.replaced.map(find).filter(wasMade);
  const replaced = named.filter((resource) => !isDoubtful(resource));
  const suspects = suspicions(evidence, replaced, named.filter(isDoubtful));

  const deleted = changes.deleted.map(find).filter(wasMade);
  // A group whose size comes from an attribute is previewed with one member.
  const uncounted = new Set(evidence.idle.deleted.map(find));

  const describe = (resource: Inner) =>
    `${keyOf(resource.path)} (${[resource.type, suspects.get(resource) ?? []].flat().join("; ")})`;
  const fates = {
    "will be replaced": replaced,
    "will be deleted": deleted.filter((resource) => !uncounted.has(resource)),
    "may be replaced": [...suspects.keys()],
    "may be deleted, as Heat cannot tell": deleted.filter((resource) => uncounted.has(resource)),
  };
  return Object.entries(fates)
    .filter(([, resources]) => resources.length > 0)
    .map(([fate, all]) => `Inside the stack, these ${fate}: ${listed(all.map(describe).sort(), ", ", 50)}.`);
}
