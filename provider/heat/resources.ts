/** The resources inside a stack, at any depth, named by their path from the top. */
import type { Resource } from "./api";

export interface NestedResource {
  /** Such as `["group", "0", "server"]`. */
  path: string[];
  type: string;
  status: string;
  reason: string;
  /** The name of the stack, nested or not, that it is in. */
  stackName: string;
}

const linkOf = ({ links }: Resource, rel: string) => links.find((link) => link.rel === rel)?.href;

export function withPaths(resources: Resource[]): NestedResource[] {
  const parents = new Map(resources.map((resource) => [linkOf(resource, "nested"), resource]));
  parents.delete(undefined);
  const pathOf = (resource: Resource): string[] => {
    const parent = parents.get(linkOf(resource, "stack"));
    return [...(parent ? pathOf(parent) : []), resource.resource_name];
  };
  return resources.map((resource) => ({
    path: pathOf(resource),
    type: resource.resource_type,
    status: resource.resource_status,
    reason: resource.resource_status_reason ?? resource.resource_status,
    stackName: decodeURIComponent(linkOf(resource, "stack")?.split("/").at(-2) ?? ""),
  }));
}

export const keyOf = (path: string[]): string => path.join("/");

/** The paths of the resources that a resource is nested in, outermost first, and then its own. */
export const pathsDownTo = (path: string[]): string[][] => path.map((_, index) => path.slice(0, index + 1));

/** The failed resources with no failed one nested in them, with their reasons. Those that Heat only cancelled come last. */
export function innermostFailures(resources: NestedResource[]): string[] {
  const failures = resources.filter(({ status }) => status.endsWith("_FAILED"));
  const parents = new Set(failures.flatMap(({ path }) => pathsDownTo(path.slice(0, -1)).map(keyOf)));
  const isCancelled = ({ reason }: NestedResource) => Number(/ (aborted|cancelled)\b/.test(reason));
  return failures
    .filter(({ path }) => !parents.has(keyOf(path)))
    .sort((a, b) => isCancelled(a) - isCancelled(b) || keyOf(a.path).localeCompare(keyOf(b.path)))
    .map(({ path, type, reason }) => `${keyOf(path)} (${type}): ${reason}`);
}

export function joinAtMost(max: number, items: string[], separator: string): string {
  const more = items.length > max ? [`and ${items.length - max} more`] : [];
  return [...items.slice(0, max), ...more].join(separator);
}
