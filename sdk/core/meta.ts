/** Gathers what the provider needs to know and Pulumi's dynamic host does not pass on. */
import * as pulumi from "@pulumi/pulumi";
import type { Meta } from "../../provider/lifecycle/meta";
import type { Path } from "../../provider/lifecycle/paths";
import { valueWithUnknowns } from "./pulumi-internals";

export const TYPE_PREFIX = "pulumi-nodejs:dynamic/private-cloud:";

/** Pulumi's resource options, and one more. */
export interface ResourceOptions extends pulumi.CustomResourceOptions {
  /**
   * As `import` where an object has this id or name; otherwise the object is created. The resource is
   * protected while this is set, so remove it after the first `up`.
   */
  importIfExists?: string;
}

export async function secretPaths(input: unknown, path: Path = []): Promise<Path[]> {
  const value: unknown = await input;
  if (pulumi.runtime.isRpcSecret(value)) return [path];
  if (pulumi.Output.isInstance(value)) {
    // The engine hands a transform outputs that hold other outputs.
    return (await pulumi.isSecret(value)) ? [path] : secretPaths(valueWithUnknowns(value), path);
  }
  if (typeof value !== "object" || value === null || pulumi.Resource.isInstance(value)) return [];
  const children = Array.isArray(value) ? [...(value as unknown[]).entries()] : Object.entries(value);
  return (await Promise.all(children.map(([key, child]) => secretPaths(child, [...path, key])))).flat();
}

export const noneIfEmpty = <T>(list?: T[]): T[] | undefined => (list?.length ? list : undefined);

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };

function seconds(option: string, duration: string | undefined): number | undefined {
  if (!duration) return undefined;
  const parts = [...duration.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/g)];
  if (parts.map(([part]) => part).join("") !== duration) {
    throw new Error(
      `customTimeouts.${option}: "${duration}" is not a duration. Write it as "40s" or "1h30m".`,
    );
  }
  const total = parts.reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_SECONDS[unit] ?? 0),
    0,
  );
  return total || undefined;
}

export function timeouts({ customTimeouts }: pulumi.CustomResourceOptions): Meta["timeouts"] {
  if (!customTimeouts) return undefined;
  const { create, update, delete: remove } = customTimeouts;
  return {
    create: seconds("create", create),
    update: seconds("update", update),
    delete: seconds("delete", remove),
  };
}

/** A name given as plain text may be that of something in `dependsOn`, which a preview cannot find yet. */
function dependenciesExist({ dependsOn }: pulumi.CustomResourceOptions): pulumi.Output<boolean> | undefined {
  if (!dependsOn) return undefined;
  const ids = pulumi
    .output(dependsOn)
    .apply((resources) =>
      [resources]
        .flat()
        .flatMap((resource) => (pulumi.CustomResource.isInstance(resource) ? [resource.id] : [])),
    );
  return pulumi.unsecret(ids.apply(() => true));
}

export function metaOf(
  type: string,
  name: string,
  inputs: object,
  opts: ResourceOptions,
): { [K in keyof Meta]: pulumi.Input<Meta[K]> } {
  return {
    // As a promise, since the output would make the resource depend on its own parent.
    urn: new Promise((resolve) => pulumi.createUrn(name, type, opts.parent).apply(resolve)),
    secrets: secretPaths(inputs).then(noneIfEmpty),
    timeouts: timeouts(opts),
    replaceOnChanges: opts.replaceOnChanges,
    import: opts.import ?? opts.importIfExists,
    orCreate: (opts.import === undefined && opts.importIfExists !== undefined) || undefined,
    journalDir: new pulumi.Config("private-cloud").get("journalDir"),
    dependenciesExist: dependenciesExist(opts),
  };
}
