/**
 * Where `@pulumi/openstack` would go elsewhere with the same stack configuration and environment. It puts
 * OS_REGION_NAME above clouds.yaml, and once a cloud is named it ignores the stack's URL, user and project.
 */
import type { CloudSettings } from "../fields";
import { CloudFiles, inRegion } from "./entries";
import { layerOfEntry, layerOfEnvironment, layerOfSettings, mergeLayers } from "./layers";
import { identityRoot, resolveCloud, thisProcess } from "./resolve";

const STACK_KEYS = {
  auth_url: "authUrl",
  project_id: "tenantId",
  project_name: "tenantName",
  user_id: "userId",
  username: "userName",
};

/** No message quotes the stack's values, which may be secret. */
export function disagreements(
  stack: CloudSettings,
  hasOwnRegion: boolean,
  processInfo = thisProcess(),
): string[] {
  const { env } = processInfo;
  const ours = resolveCloud({ cloud: stack }, processInfo);
  const warnings: string[] = [];
  if (!hasOwnRegion && !stack.region && env.OS_REGION_NAME && env.OS_REGION_NAME !== ours.region) {
    warnings.push(
      `@pulumi/openstack would use OS_REGION_NAME (${env.OS_REGION_NAME}), but this package uses ` +
        `${ours.region ?? "the default region"}, of ${ours.source}. To give both one region, run ` +
        `\`pulumi config set openstack:region ${ours.region ?? "REGION"}\`.`,
    );
  }

  const name = stack.name ?? env.OS_CLOUD;
  if (!name) return warnings;
  const files = new CloudFiles(processInfo);
  if (!files.names.includes(name)) return warnings;
  const entry = inRegion(files.entry(name), stack.region, env.OS_REGION_NAME);
  const [given, theirs] = [
    layerOfSettings(stack),
    mergeLayers([layerOfEntry(entry), layerOfEnvironment(env)]),
  ];
  const ignored = Object.entries(STACK_KEYS)
    .filter(([key]) => key in given && identityRoot(given[key] ?? "") !== identityRoot(theirs[key] ?? ""))
    .map(([, setting]) => `openstack:${setting}`)
    .join(" and ");
  if (!ignored) return warnings;
  const chooser = stack.name ? "openstack:cloud" : "OS_CLOUD";
  return [
    ...warnings,
    `This package uses ${ignored}, but @pulumi/openstack would go by the clouds.yaml entry that ${chooser} ` +
      `names, which differs. To give both one project, unset ${chooser}, or move ${ignored} into that entry.`,
  ];
}
