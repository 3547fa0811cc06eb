import type { Input } from "@pulumi/pulumi";
import type { ResourceOptions } from "../core/resource";
import type { DiskArgs, NicArgs } from "./devices";
import type { LibvirtDomainArgs } from "./domain";
import type { RolloutArgs } from "./rollout";

/** The hardware that nodes of one kind share. */
export interface ClusterSizeArgs extends Pick<LibvirtDomainArgs, "vcpus" | "memoryMiB"> {
  /**
   * The name of one of the cluster's `diskProfiles`.
   * @default one disk, the size of the node's `image`
   */
  diskProfile?: string;
  /**
   * The name of one of the cluster's `nicProfiles`.
   * @default no NIC
   */
  nicProfile?: string;
}

/** A NIC in a profile. */
export interface ClusterNicArgs extends NicArgs {
  /** What a node's `macs` calls this NIC. The guest does not see it. */
  name?: string;
}

/** A disk of a node. */
export interface ClusterDiskArgs extends DiskArgs {
  /**
   * Makes the disk a `LibvirtVolume` that outlives the node's replacement. It needs `name` and `sizeGiB`, and starts empty.
   * @default false
   */
  persistent?: boolean;
}

/** Whatever a `LibvirtDomain` takes, and the cluster's names for a host, a size and profiles. */
export interface ClusterDefaultsArgs
  extends ClusterSizeArgs, Omit<LibvirtDomainArgs, "uri" | "name" | "rollout"> {
  /**
   * The name of one of the cluster's `hosts`, to which the node is pinned. A change is subject to `onHostChange`.
   * @default the only host; with `rollout` or `drain`, where the node is, or else the host with the fewest nodes
   */
  host?: string;
  /**
   * The name of one of the cluster's `sizes`. Settings beside it win over the size's.
   * @default a `LibvirtDomain`'s own
   */
  size?: string;
  /** The disks, as a `LibvirtDomain` takes them, and with `persistent`. */
  disks?: Input<Input<ClusterDiskArgs>[]>;
  /** The first disk's image, in place of its profile's. **Changing it replaces the VM.** */
  image?: DiskArgs["image"];
  /** The digest of `image`, or the URL of a SHA256SUMS file. **Changing it replaces the VM.** */
  checksum?: DiskArgs["checksum"];
  /**
   * Groups of the inventory to be in, beside those named for the cluster, the host and the size. A node's list
   * takes the place of the one in `defaults`.
   */
  groups?: string[];
  /**
   * Imports the VM if its host has one of that name, and otherwise makes it. It is protected while this is on.
   * @default false
   */
  importExisting?: boolean;
  /**
   * Resource options for the VM.
   * @example { protect: true, customTimeouts: { create: "20m" } }
   */
  opts?: Omit<ResourceOptions, "parent">;
}

/** One VM. Its settings win over the cluster's `defaults`, and its `cloudInit` and `opts` are merged over them. */
export interface ClusterNodeArgs extends ClusterDefaultsArgs {
  /**
   * MAC addresses for the NICs of its profile, by their names. A new one means a new card.
   * @default generated ones
   */
  macs?: Record<string, Input<string>>;
  /**
   * A static address for its first NIC, whose `gateway` and `dns` go with it. A change is subject to `onSeedChange`.
   * @default DHCP
   * @example "10.0.0.5/24"
   */
  ip?: Input<string>;
}

/** What a `LibvirtCluster` takes. */
export interface LibvirtClusterArgs {
  /** The DNS domain. The node `web` becomes the VM `web.DOMAIN`, which is also its hostname. */
  domain: Input<string>;
  /**
   * libvirt URIs, by the names that nodes use for them.
   * @default the one host that a `LibvirtDomain` would use
   * @example { kvm1: "qemu+ssh://kvm1.example.org/system" }
   */
  hosts?: Record<string, Input<string>>;
  /**
   * For each of `hosts`, the name or IP address at which the others reach it in a live migration.
   * @default each host's `migration_host` in `qemu.conf`, or else its host name
   */
  migrationAddresses?: Record<string, Input<string>>;
  /**
   * The names of hosts that are to have no nodes. Their nodes are migrated to the others.
   * @example ["kvm1"]
   */
  drain?: string[];
  /**
   * Limits how many nodes are restarted, moved or replaced at a time. With it, `waitFor` is `"address"` by default.
   * @default no limit
   * @example { maxUnavailable: 1 }
   */
  rollout?: RolloutArgs;
  /**
   * Sizes, by name. Changing one changes every node that has it.
   * @example { small: { vcpus: 1, memoryMiB: 2048, nicProfile: "lan" } }
   */
  sizes?: Record<string, ClusterSizeArgs>;
  /**
   * Lists of disks, by name.
   * @example { database: [{ name: "system", sizeGiB: 20 }, { name: "data", sizeGiB: 500 }] }
   */
  diskProfiles?: Record<string, Input<ClusterDiskArgs>[]>;
  /**
   * Lists of NICs, by name.
   * @example { lan: [{ name: "eth0", bridge: "br0" }] }
   */
  nicProfiles?: Record<string, ClusterNicArgs[]>;
  /** Settings for every node that does not say otherwise. */
  defaults?: ClusterDefaultsArgs;
  /** The VMs, by their short names. **Taking one out, or renaming it, deletes the VM and its disks.** */
  nodes: Record<string, ClusterNodeArgs>;
}
