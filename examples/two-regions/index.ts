import * as pulumi from "@pulumi/pulumi";
import { HeatRemoteStack, HeatStackSnapshot } from "pulumi-private-cloud";

const config = new pulumi.Config();
const templateFile = "heat/site.yaml";

const primary = new HeatRemoteStack("primary", {
  context: { regionName: config.get("primaryRegion") ?? "RegionOne" },
  templateFile,
  parameters: { role: "primary" },
});

// The standby joins with the primary's token. That parameter is hidden, so the outputs are secret in state.
const standby = new HeatRemoteStack("standby", {
  context: { regionName: config.get("standbyRegion") ?? "RegionTwo" },
  templateFile,
  parameters: { role: "standby", join_token: primary.outputs.token },
});

// A snapshot goes to its stack's region.
const baseline = new HeatStackSnapshot("baseline", { stack: standby });

export const stackIds = { primary: primary.id, standby: standby.id };
export const standbyConfig = standby.outputs.config;
export const snapshotId = baseline.id;
