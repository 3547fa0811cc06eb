/**
 * Which resources an update destroys.
 *
 * Heat's own preview resolves no reference between resources, so it calls a port replaced merely because it is
 * on the stack's own network. Such a resource is also "replaced" by an update that changes nothing. It is
 * reported only if one of its properties, or something that it refers to, is about to change.
 */
import { isDeepStrictEqual } from "node:util";
import { childrenOf } from "../../lifecycle/paths";
import type { PreviewedResource, ResourceChanges } from "../api";
import { type Json, recordAt } from "../content/json";
import { joinAtMost, keyOf, type NestedResource, pathsDownTo } from "../resources";

/** One version of the stack's content. */
export interface Version {
  /** The stack's own template and those in its files. */
  templates: Json[];
  /** Its resources with their properties, as Heat previews a create. */
  resources: PreviewedResource[];
}

export interface UpdatePreview {
  stackName: string;
  existing: NestedResource[];
  changes: ResourceChanges;
  /** What Heat says of an update that changes nothing. */
  baseline: ResourceChanges;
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

const referenceSet = (references: Reference[] = []) => new Set(references.map((one) => JSON.stringify(one)));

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

/** Why each resource that the baseline also replaces may really be replaced. One with no reason is left out. */
function replacementCauses(
  preview: UpdatePreview,
  replaced: NestedResource[],
  uncertain: NestedResource[],
): Map<NestedResource, string> {
  const { stackName, existing, versions } = preview;
  if (!versions) return new Map(uncertain.map((resource) => [resource, "Heat cannot tell"]));
  const properties = changedProperties(versions.before, versions.after);
  const [olds, news] = [referencesByName(versions.before), referencesByName(versions.after)];
  const parents = new Set(existing.map(({ path }) => keyOf(path.slice(0, -1))));
  const mayGetNewId = new Set(replaced.map(({ path }) => keyOf(path)));
  const mayChangeAttributes = new Set(replaced.flatMap(({ path }) => pathsDownTo(path).map(keyOf)));

  function causeAt(level: string[]): string | undefined {
    const name = level.at(-1) ?? "";
    if (!isDeepStrictEqual(referenceSet(olds.get(name)), referenceSet(news.get(name))))
      return "its references change";
    for (const { target, attribute } of news.get(name) ?? []) {
      const key = keyOf([...level.slice(0, -1), target]);
      const readsAttributes = attribute !== undefined || parents.has(key);
      if (mayGetNewId.has(key) || (readsAttributes && mayChangeAttributes.has(key))) return `it uses ${key}`;
    }
    return undefined;
  }

  // Each cause may give another resource one, so this runs until a pass finds no more.
  const causes = new Map<NestedResource, string>();
  for (let known = -1; known < causes.size;) {
    known = causes.size;
    for (const resource of existing.filter((one) => !causes.has(one))) {
      const changed = properties.get([stackName, ...resource.path].join("-")) ?? [];
      const cause =
        changed.length > 0
          ? `a change to ${changed.join(" and ")}`
          : pathsDownTo(resource.path).map(causeAt).findLast(Boolean);
      if (cause === undefined) continue;
      causes.set(resource, cause);
      for (const level of pathsDownTo(resource.path)) mayChangeAttributes.add(keyOf(level));
      if (uncertain.includes(resource)) mayGetNewId.add(keyOf(resource.path));
    }
  }
  return new Map([...causes].filter(([resource]) => uncertain.includes(resource)));
}

export function warningsFor(preview: UpdatePreview): string[] {
  const { stackName, existing, changes } = preview;
  const byLabel = new Map(
    existing.flatMap((resource): [string, NestedResource][] => [
      [[stackName, ...resource.path].join("-"), resource],
      [`${resource.stackName}-${resource.path.at(-1)}`, resource],
    ]),
  );
  const find = (previewed: PreviewedResource): NestedResource =>
    byLabel.get(labelOf(previewed)) ?? {
      path: [previewed.parent_resource ?? [], previewed.resource_name].flat(),
      type: previewed.resource_type,
      status: "",
      reason: "",
      stackName: previewed.stack_name,
    };
  const alwaysReplaced = new Set(preview.baseline.replaced.map(find));
  const isUncertain = (resource: NestedResource) =>
    alwaysReplaced.has(resource) && !resource.status.endsWith("_FAILED");
  // Heat "replaces" a resource that it never got as far as making.
  const wasMade = ({ status }: NestedResource) => status !== "INIT_COMPLETE";
  const listed = changes.replaced.map(find).filter(wasMade);
  const replaced = listed.filter((resource) => !isUncertain(resource));
  const causes = replacementCauses(preview, replaced, listed.filter(isUncertain));

  const deleted = changes.deleted.map(find).filter(wasMade);
  // A group whose size comes from an attribute is previewed with one member.
  const alwaysDeleted = new Set(preview.baseline.deleted.map(find));

  const describe = (resource: NestedResource) =>
    `${keyOf(resource.path)} (${[resource.type, causes.get(resource) ?? []].flat().join("; ")})`;
  const outcomes = {
    "will be replaced": replaced,
    "will be deleted": deleted.filter((resource) => !alwaysDeleted.has(resource)),
    "may be replaced": [...causes.keys()],
    "may be deleted, as Heat cannot tell": deleted.filter((resource) => alwaysDeleted.has(resource)),
  };
  return Object.entries(outcomes)
    .filter(([, resources]) => resources.length > 0)
    .map(
      ([outcome, all]) =>
        `Inside the stack, these ${outcome}: ${joinAtMost(50, all.map(describe).sort(), ", ")}.`,
    );
}
