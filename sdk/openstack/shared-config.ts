/** Warns, once in a run, where `@pulumi/openstack` would read the configuration that we share in another way. */
import * as pulumi from "@pulumi/pulumi";
import type { CloudSettings } from "../../provider/openstack";
import type * as comparison from "../../provider/openstack/settings/pulumi-openstack";

const warned = new Set<string>();
const compared = new Set<string>();

/** @param hasRegion The resource gives its own, and so leaves no doubt about it. */
export function warnOfDisagreements(stack: CloudSettings, hasRegion: boolean): void {
  const { OS_REGION_NAME: region, OS_CLOUD: name = stack.name } = process.env;
  const amendsEntry =
    name && (stack.authUrl ?? stack.projectId ?? stack.projectName ?? stack.userId ?? stack.username);
  const key = JSON.stringify([stack, hasRegion, region, name]);
  if ((!amendsEntry && (!region || hasRegion || stack.region)) || compared.has(key)) return;
  compared.add(key);
  const { disagreements } =
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- most programs never need it, and it is slow to load
    require("../../provider/openstack/settings/pulumi-openstack") as typeof comparison;
  try {
    for (const warning of disagreements(stack, hasRegion)) {
      if (!warned.has(warning)) void pulumi.log.warn(warning);
      warned.add(warning);
    }
  } catch {
    // The provider reports settings that do not work, on the resource that has them.
  }
}
