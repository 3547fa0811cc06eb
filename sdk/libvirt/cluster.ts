import * as pulumi from "@pulumi/pulumi";
import type { LibvirtClusterArgs } from "./cluster-args";
import { type Inventory, inventoryOf } from "./cluster-inventory";
import { type PlannedNode, planNodes } from "./cluster-nodes";
import { LibvirtDomain } from "./domain";

function planned(name: string, args: LibvirtClusterArgs): PlannedNode[] {
  try {
    return planNodes(args);
  } catch (error) {
    throw pulumi.RunError.isInstance(error)
      ? new pulumi.RunError(`LibvirtCluster ${name}: ${error.message}`)
      : error;
  }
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
    const plan = planned(name, args);
    super("private-cloud:index:LibvirtCluster", name, {}, opts);

    const made = plan.map((node) => {
      const vm = new LibvirtDomain(`${name}-${node.key}`, node.args, { ...node.opts, parent: this });
      return { ...node, vm };
    });
    const members = made.map(({ vm, args: { user }, host, size, groups }) => {
      return { name: vm.name, address: vm.ipAddress, user, host, size, groups };
    });
    this.nodes = Object.fromEntries(made.map(({ key, vm }) => [key, vm]));
    this.inventory = pulumi.output(members).apply((known) => inventoryOf(name, known));
    this.registerOutputs({ inventory: this.inventory });
  }
}
