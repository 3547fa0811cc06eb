import * as pulumi from "@pulumi/pulumi";
import { withoutUndefined } from "../core/inputs";
import { withHostUri } from "../core/stack-config";
import { isFirstPreview, storedOutputs } from "../core/stored-outputs";
import type { LibvirtClusterArgs } from "./cluster-args";
import { attachPersistentDisks, refuseChangeOfPersistent } from "./cluster-disks";
import { type Inventory, inventoryOf } from "./cluster-inventory";
import { type PlannedNode, planNodes } from "./cluster-nodes";
import { place, type Placement } from "./cluster-placement";
import { type NodeState, nodeStates, vmResourceName, volumeResourceName } from "./cluster-state";
import { LibvirtDomain } from "./domain";

function naming<T>(cluster: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw pulumi.RunError.isInstance(error)
      ? new pulumi.RunError(`LibvirtCluster ${cluster}: ${error.message}`)
      : error;
  }
}

interface Cluster {
  name: string;
  resource: pulumi.Resource;
  args: LibvirtClusterArgs;
}

type Placed = Placement & { state: NodeState };

async function placeNodes({ name, resource, args }: Cluster, nodes: PlannedNode[]): Promise<Placed[]> {
  const { hosts = {}, drain, rollout } = args;
  const reading = (await isFirstPreview()) ? Promise.resolve({}) : storedOutputs();
  const stored = await reading.catch((error: unknown) => {
    if (!drain && !rollout) return {};
    throw new pulumi.RunError(
      `LibvirtCluster ${name}: rollout and drain need the stack's state, which cannot be read: ${String(error)}`,
    );
  });
  const states = await nodeStates({ name, resource, hosts }, nodes, stored);
  return naming(name, () =>
    place(nodes, states, Object.keys(hosts), drain ?? []).map((placement, index) => {
      const [node, state] = [nodes[index] as PlannedNode, states[index] as NodeState];
      refuseChangeOfPersistent(node.args.disks, `nodes.${node.key}`, state);
      return { ...placement, state };
    }),
  );
}

/** An output that resolves to nothing leaves its input out. */
const from = <T>(placed: Promise<Placed>, pick: (placed: Placed) => pulumi.Input<T> | undefined) =>
  pulumi.output(placed.then(pick)) as pulumi.Output<T>;

function createNode(
  cluster: Cluster,
  node: PlannedNode,
  placed: Promise<Placed>,
  first?: Promise<LibvirtDomain[]>,
) {
  const { key, args, opts } = node;
  const { hosts = {}, drain = [], migrationAddresses = {} } = cluster.args;
  const uriOf = (host?: string) => (host === undefined ? withHostUri({ uri: undefined }).uri : hosts[host]);
  const staysPut = !cluster.args.hosts || (node.host !== undefined && !drain.includes(node.host));
  const disks = attachPersistentDisks(
    args,
    (disk) => ({
      resourceName: volumeResourceName(cluster.name, key, disk),
      // A volume cannot move, so it stays with the host through which it was made.
      uri: from(placed, ({ host, state }) => uriOf(state.volumes.get(disk) ?? host)),
    }),
    { parent: cluster.resource, protect: opts.protect, dependsOn: opts.dependsOn },
  );
  const placement = {
    uri: staysPut ? uriOf(node.host) : from(placed, ({ host }) => uriOf(host)),
    onHostChange: from(placed, ({ migrates }) => args.onHostChange ?? (migrates ? "migrate" : undefined)),
    migrationAddress: args.migrationAddress ?? from(placed, ({ host = "" }) => migrationAddresses[host]),
  };
  return new LibvirtDomain(
    vmResourceName(cluster.name, key),
    withoutUndefined({ ...args, ...placement, disks }),
    {
      ...(first ? pulumi.mergeOptions(opts, { dependsOn: first }) : opts),
      parent: cluster.resource,
    },
  );
}

/**
 * VMs that share a domain, sizes and settings, on one or more libvirt hosts.
 *
 * @example
 * new LibvirtCluster("infra", {
 *   domain: "example.org",
 *   hosts: { kvm1: "qemu+ssh://kvm1/system", kvm2: "qemu+ssh://kvm2/system" },
 *   sizes: { small: { vcpus: 2, memoryMiB: 2048 } },
 *   defaults: { size: "small", image: "https://example.org/debian.qcow2", nics: [{ bridge: "br0" }] },
 *   nodes: { web1: { host: "kvm1" }, web2: { host: "kvm2" } },
 * });
 */
export class LibvirtCluster extends pulumi.ComponentResource {
  /** The VMs, by their keys in `nodes`. */
  readonly nodes: Record<string, LibvirtDomain>;
  /** An Ansible inventory. Export it, and save `pulumi stack output inventory --json` as a `.json` file. */
  readonly inventory: pulumi.Output<Inventory>;

  constructor(name: string, args: LibvirtClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    // Every node is checked before any is registered.
    const plan = naming(name, () => planNodes(name, args));
    super("private-cloud:index:LibvirtCluster", name, {}, opts);

    const cluster = { name, resource: this, args };
    const all = placeNodes(cluster, plan);
    // A node that failed may still be down, so the others wait until it has been repaired.
    const failed = all.then((placed) =>
      made.filter((_, index) => placed[index]?.state.hasFailed).map(({ vm }) => vm),
    );
    const made = plan.map(
      (node, index): { node: PlannedNode; vm: LibvirtDomain; host: Promise<string | undefined> } => {
        const placed = all.then((list) => list[index] as Placed);
        const first = args.rollout && placed.then(({ state }) => (state.hasFailed ? [] : failed));
        return { node, vm: createNode(cluster, node, placed, first), host: placed.then(({ host }) => host) };
      },
    );
    const members = made.map(({ vm, host, node: { args, size, groups } }) => {
      return { name: vm.name, address: vm.ipAddress, user: args.user, host, size, groups };
    });
    this.nodes = Object.fromEntries(made.map(({ node, vm }) => [node.key, vm]));
    this.inventory = pulumi.output(members).apply((known) => inventoryOf(name, known));
    this.registerOutputs({ inventory: this.inventory });
  }
}
