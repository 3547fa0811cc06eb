/** Works out each node's VM from the cluster's sizes, profiles and defaults. */
import * as pulumi from "@pulumi/pulumi";
import { mergeInputs, isMap, mapInput, withoutUndefined } from "../core/inputs";
import type { ResourceOptions } from "../core/resource";
import type { ClusterNicArgs, ClusterNodeArgs, ClusterSizeArgs, LibvirtClusterArgs } from "./cluster-args";
import type { DiskArgs, NicArgs } from "./devices";
import type { LibvirtDomainArgs } from "./domain";

export interface PlannedNode {
  key: string;
  args: LibvirtDomainArgs;
  opts: ResourceOptions;
  host?: string;
  size?: string;
  groups: string[];
}

const CLUSTER_KEYS = ["domain", "hosts", "sizes", "diskProfiles", "nicProfiles", "defaults", "nodes"];
const SIZE_KEYS = ["vcpus", "memoryMiB", "diskProfile", "nicProfile"];

/** What a node cannot be given, and why. */
const NOT_FOR_NODES = {
  uri: "Put the URI in hosts, and name it with host.",
  name: "A VM's name is its key in nodes and the cluster's domain.",
};

function refuse(path: string, problem: string): never {
  throw new pulumi.RunError(`${path}: ${problem}`);
}

function requireMap(value: unknown, path: string, keys?: string[]): void {
  if (!isMap(value)) refuse(path, "must be a plain object. Only the values inside it can be outputs.");
  const unknown = keys && Object.keys(value).find((key) => !keys.includes(key));
  if (unknown !== undefined)
    refuse(path, `"${unknown}" is not a known input. Use one of: ${keys?.join(", ")}.`);
}

function lookUp<T>(known: Record<string, T> = {}, table: string, name: unknown, path: string): T {
  if (typeof name !== "string") refuse(path, `must be the name of one of ${table}, as plain text.`);
  const found = Object.hasOwn(known, name) ? known[name] : undefined;
  if (found !== undefined) return found;
  const names = Object.keys(known).join(", ");
  return refuse(path, `"${name}" is not in ${table}. ${names ? `Use one of: ${names}.` : "Add it there."}`);
}

function checkSettings(settings: ClusterNodeArgs, path: string): void {
  requireMap(settings, path);
  for (const [key, fix] of Object.entries(NOT_FOR_NODES)) {
    if (key in settings) refuse(`${path}.${key}`, `cannot be set. ${fix}`);
  }
  if (settings.disks && settings.diskProfile) refuse(path, "has both disks and diskProfile. Keep one.");
  if (settings.nics && settings.nicProfile) refuse(path, "has both nics and nicProfile. Keep one.");
  if (settings.groups && !Array.isArray(settings.groups)) refuse(`${path}.groups`, "must be a plain list.");
}

/** Settings with their profiles looked up, so that a profile and a plain list can replace each other. */
type Layer = ClusterNodeArgs & { nicNames?: (string | undefined)[] };

function layerOf(cluster: LibvirtClusterArgs, settings: ClusterNodeArgs, path: string): Layer {
  const { diskProfile, nicProfile, ...rest } = settings;
  const layer: Layer = withoutUndefined(rest);
  if (diskProfile !== undefined) {
    layer.disks = lookUp(cluster.diskProfiles, "diskProfiles", diskProfile, `${path}.diskProfile`);
  }
  if (layer.nics) layer.nicNames = [];
  if (nicProfile !== undefined) {
    const nics = lookUp(cluster.nicProfiles, "nicProfiles", nicProfile, `${path}.nicProfile`);
    layer.nics = nics.map(({ name, ...nic }: ClusterNicArgs) => nic);
    layer.nicNames = nics.map(({ name }) => name);
  }
  // A digest belongs to one image, so it does not outlast it.
  if (layer.image !== undefined) layer.checksum = settings.checksum;
  return layer;
}

function sizeLayer(cluster: LibvirtClusterArgs, name: string | undefined, path: string): Layer {
  if (name === undefined) return {};
  const size = lookUp<ClusterSizeArgs>(cluster.sizes, "sizes", name, `${path}.size`);
  requireMap(size, `sizes.${name}`, SIZE_KEYS);
  return layerOf(cluster, size, `sizes.${name}`);
}

function withImage({ disks, image, checksum }: Layer): LibvirtDomainArgs["disks"] {
  if (image === undefined && checksum === undefined) return disks;
  const source = image === undefined ? { checksum } : { image, checksum };
  const fill = (disk: DiskArgs) => withoutUndefined({ ...disk, ...source });
  return mapInput(disks ?? [], ([first = { name: "system" }, ...rest]) => [mapInput(first, fill), ...rest]);
}

function withMacs({ nics, nicNames = [], macs }: Layer, path: string): LibvirtDomainArgs["nics"] {
  if (macs === undefined) return nics;
  requireMap(macs, `${path}.macs`);
  const nicIndexes = Object.fromEntries(nicNames.flatMap((name, index) => (name ? [[name, index]] : [])));
  const byIndex = new Map(
    Object.entries(macs).map(([name, mac]) => [
      lookUp(nicIndexes, "its NIC profile", name, `${path}.macs`),
      mac,
    ]),
  );
  if (byIndex.size === 0) return nics;
  return (nics as NicArgs[]).map((nic, index) =>
    withoutUndefined({ ...nic, mac: byIndex.get(index) ?? nic.mac }),
  );
}

function hostOf({ hosts }: LibvirtClusterArgs, host: string | undefined, path: string) {
  const names = Object.keys(hosts ?? {});
  const name = host ?? (names.length === 1 ? names[0] : undefined);
  if (name !== undefined) return { host: name, uri: lookUp(hosts, "hosts", name, `${path}.host`) };
  return hosts ? refuse(`${path}.host`, `is required. Use one of hosts: ${names.join(", ")}.`) : {};
}

function planNode(cluster: LibvirtClusterArgs, key: string, node: ClusterNodeArgs): PlannedNode {
  const path = `nodes.${key}`;
  checkSettings(node, path);
  const { defaults = {} } = cluster;
  const shared = layerOf(cluster, defaults, "defaults");
  const inherited =
    node.size === undefined
      ? { ...sizeLayer(cluster, defaults.size, "defaults"), ...shared }
      : { ...shared, ...sizeLayer(cluster, node.size, path) };
  const all: Layer = { ...inherited, ...layerOf(cluster, node, path) };
  const { host, size, image, checksum, macs, nicNames, groups = [], importExisting, opts, ...settings } = all;

  const name = mapInput(cluster.domain, (domain) => `${key}.${domain}`);
  if (importExisting && typeof name !== "string")
    refuse("domain", "must be plain text to import VMs by name.");
  const { host: hostName, uri } = hostOf(cluster, host, path);
  return {
    key,
    args: withoutUndefined({
      ...settings,
      name,
      uri,
      disks: withImage(all),
      nics: withMacs(all, path),
      cloudInit: mergeInputs(defaults.cloudInit, node.cloudInit),
    }),
    opts: { ...(importExisting && { importIfExists: name as string }), ...defaults.opts, ...node.opts },
    host: hostName,
    size,
    groups,
  };
}

export function planNodes(cluster: LibvirtClusterArgs): PlannedNode[] {
  requireMap(cluster, "args", CLUSTER_KEYS);
  if (!cluster.domain) refuse("domain", 'is required. Set it to a DNS domain, such as "example.org".');
  requireMap(cluster.nodes, "nodes");
  for (const table of ["hosts", "sizes", "diskProfiles", "nicProfiles"] as const) {
    requireMap(cluster[table] ?? {}, table);
  }
  const defaults: ClusterNodeArgs = cluster.defaults ?? {};
  checkSettings(defaults, "defaults");
  if (defaults.macs)
    refuse("defaults.macs", "would give every node the same addresses. Set it on each node.");
  return Object.entries(cluster.nodes).map(([key, node]) => planNode(cluster, key, node));
}
