/** The resources inside a stack, at any depth, named by their path from the top. */
import type { InnerResource } from "./api";

export interface Inner {
  /** Such as `["group", "0", "server"]`. */
  path: string[];
  type: string;
  status: string;
  reason: string;
  /** The name of the stack, nested or not, that holds it. */
  stackName: string;
}

const linkOf = ({ links }: InnerResource, rel: string) => links.find((link) => link.rel === rel)?.href;

export function innerResources(resources: InnerResource[]): Inner[] {
  const holders = new Map(resources.map((resource) => [linkOf(resource, "nested"), resource]));
  holders.delete(undefined);
  const pathOf = (resource: InnerResource): string[] => {
    const holder = holders.get(linkOf(resource, "stack"));
    return [...(holder ? pathOf(holder) : []), resource.resource_name];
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

/** A path and those of the resources that hold it. */
export const lineageOf = (path: string[]): string[][] => path.map((_, index) => path.slice(0, index + 1));

/** The failed resources that hold no other, with their reasons. Those that Heat only cancelled come last. */
export function innermostFailures(resources: Inner[]): string[] {
  const failures = resources.filter(({ status }) => status.endsWith("_FAILED"));
  const holders = new Set(failures.flatMap(({ path }) => lineageOf(path.slice(0, -1)).map(keyOf)));
  const isCancelled = ({ reason }: Inner) => Number(/ (aborted|cancelled)\b/.test(reason));
  return failures
    .filter(({ path }) => !holders.has(keyOf(path)))
    .sort((a, b) => isCancelled(a) - isCancelled(b) || keyOf(a.path).localeCompare(keyOf(b.path)))
    .map(({ path, type, reason }) => `${keyOf(path)} (${type}): ${reason}`);
}

export function listed(items: string[], separator: string, most: number): string {
  const more = items.length > most ? [`and ${items.length - most} more`] : [];
  return [...items.slice(0, most), ...more].join(separator);
}
