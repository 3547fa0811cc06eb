/** Works out each node's VM from the cluster's sizes, profiles and defaults. */
import { mergeInputs, mapInput, withoutUndefined } from "../core/inputs";
import type { ResourceOptions } from "../core/resource";
import type { ClusterNicArgs, ClusterNodeArgs, ClusterSizeArgs, LibvirtClusterArgs } from "./cluster-args";
import { lookUp, refuse, requireMap } from "./cluster-checks";
import { type PersistentDisk, persistentDisksIn } from "./cluster-disks";
import type { DiskArgs, NicArgs } from "./devices";
import type { LibvirtDomainArgs } from "./domain";

export interface PlannedNode {
  key: string;
  args: LibvirtDomainArgs;
  opts: ResourceOptions;
  /** The host that it is pinned to, or the only one. */
  host?: string;
  persistentDisks: PersistentDisk[];
  size?: string;
  groups: string[];
}

const CLUSTER_KEYS = [
  "domain",
  "hosts",
  "migrationAddresses",
  "drain",
  "rollout",
  "sizes",
  "diskProfiles",
  "nicProfiles",
  "defaults",
  "nodes",
];
const SIZE_KEYS = ["vcpus", "memoryMiB", "diskProfile", "nicProfile"];

/** What a node cannot be given, and why. */
const NOT_FOR_NODES = {
  uri: "Put the URI in hosts, and name it with host.",
  name: "A VM's name is its key in nodes and the cluster's domain.",
  rollout: "Set it on the cluster.",
};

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

function withIp(nics: LibvirtDomainArgs["nics"], { ip }: Layer, path: string): LibvirtDomainArgs["nics"] {
  if (ip === undefined) return nics;
  return mapInput(nics ?? [], ([first, ...rest]) => [
    mapInput(first ?? refuse(`${path}.ip`, "needs a NIC. Give the node nics or a nicProfile."), (nic) => ({
      ...nic,
      ip,
    })),
    ...rest,
  ]);
}

function hostOf(
  { hosts, drain, rollout }: LibvirtClusterArgs,
  { host, importExisting }: Layer,
  path: string,
) {
  const names = Object.keys(hosts ?? {});
  const name = host ?? (names.length === 1 ? names[0] : undefined);
  if (name !== undefined) void lookUp(hosts, "hosts", name, `${path}.host`);
  const isLeftToCluster = (drain ?? rollout) && names.length > 0 && !importExisting;
  if (name !== undefined || !hosts || isLeftToCluster) return name;
  const why = importExisting ? "to import a VM" : "unless the cluster has rollout or drain";
  return refuse(`${path}.host`, `is required, ${why}. Use one of hosts: ${names.join(", ")}.`);
}

/** That QEMU has started says nothing of the guest, so a rollout waits for more wherever it can. */
function rolloutOf(
  { rollout }: LibvirtClusterArgs,
  group: string,
  { waitFor, nics = [] }: Layer,
): LibvirtDomainArgs {
  if (!rollout) return {};
  const byDefault = mapInput(nics, (list): "address" | "running" =>
    list.length > 0 ? "address" : "running",
  );
  return { rollout: { group, maxUnavailable: rollout.maxUnavailable }, waitFor: waitFor ?? byDefault };
}

function checkDrain({ hosts = {}, drain = [] }: LibvirtClusterArgs): void {
  if (!Array.isArray(drain)) refuse("drain", "must be a plain list of the names of hosts.");
  for (const [index, host] of drain.entries()) void lookUp(hosts, "hosts", host, `drain[${index}]`);
  if (drain.length > 0 && Object.keys(hosts).every((host) => drain.includes(host)))
    refuse("drain", "leaves no host for the nodes. Take one out, or add one to hosts.");
}

function planNode(
  clusterName: string,
  cluster: LibvirtClusterArgs,
  key: string,
  node: ClusterNodeArgs,
): PlannedNode {
  const path = `nodes.${key}`;
  checkSettings(node, path);
  const { defaults = {} } = cluster;
  const shared = layerOf(cluster, defaults, "defaults");
  const inherited =
    node.size === undefined
      ? { ...sizeLayer(cluster, defaults.size, "defaults"), ...shared }
      : { ...shared, ...sizeLayer(cluster, node.size, path) };
  const all: Layer = { ...inherited, ...layerOf(cluster, node, path) };
  const {
    host,
    size,
    image,
    checksum,
    macs,
    ip,
    nicNames,
    groups = [],
    importExisting,
    opts,
    ...settings
  } = all;

  const name = mapInput(cluster.domain, (domain) => `${key}.${domain}`);
  if (importExisting && typeof name !== "string")
    refuse("domain", "must be plain text to import VMs by name.");
  const disks = withImage(all);
  return {
    key,
    args: withoutUndefined({
      ...settings,
      name,
      ...rolloutOf(cluster, clusterName, all),
      disks,
      nics: withIp(withMacs(all, path), all, path),
      cloudInit: mergeInputs(defaults.cloudInit, node.cloudInit),
    }),
    opts: { ...(importExisting && { importIfExists: name as string }), ...defaults.opts, ...node.opts },
    host: hostOf(cluster, all, path),
    persistentDisks: persistentDisksIn(disks, path),
    size,
    groups,
  };
}

export function planNodes(name: string, cluster: LibvirtClusterArgs): PlannedNode[] {
  requireMap(cluster, "args", CLUSTER_KEYS);
  if (!cluster.domain) refuse("domain", 'is required. Set it to a DNS domain, such as "example.org".');
  requireMap(cluster.nodes, "nodes");
  for (const table of ["hosts", "sizes", "diskProfiles", "nicProfiles"] as const) {
    requireMap(cluster[table] ?? {}, table);
  }
  checkDrain(cluster);
  requireMap(cluster.migrationAddresses ?? {}, "migrationAddresses", Object.keys(cluster.hosts ?? {}));
  requireMap(cluster.rollout ?? {}, "rollout", ["maxUnavailable"]);
  const defaults: ClusterNodeArgs = cluster.defaults ?? {};
  checkSettings(defaults, "defaults");
  for (const key of ["macs", "ip"] as const) {
    if (defaults[key])
      refuse(`defaults.${key}`, "would give every node the same address. Set it on each node.");
  }
  return Object.entries(cluster.nodes).map(([key, node]) => planNode(name, cluster, key, node));
}
