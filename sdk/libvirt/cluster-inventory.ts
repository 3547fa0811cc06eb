/** Lists a cluster's VMs as Ansible's YAML inventory does. JSON of the same shape is valid there. */
import { withoutUndefined } from "../core/inputs";

/** A VM's variables in an inventory. */
export interface InventoryHost {
  /** The VM's address, where one is known. Without it Ansible connects to the VM's name. */
  ansible_host?: string;
  /** The node's `user`. */
  ansible_user?: string;
}

interface Group {
  /** The members' full names, each with an empty map. */
  hosts: Record<string, object>;
}

/** A cluster's VMs, in the shape of Ansible's YAML and JSON inventories. */
export interface Inventory {
  /** The group that holds every VM and every other group. */
  all: {
    /** By the VMs' full names. */
    hosts: Record<string, InventoryHost>;
    /** The groups: the cluster's name, `host_NAME`, `size_NAME`, and the nodes' own. */
    children: Record<string, Group>;
  };
}

export interface Member {
  name: string;
  address?: string;
  user?: string;
  host?: string;
  size?: string;
  groups: string[];
}

/** Ansible wants a group's name to be a valid variable name. */
const groupName = (name: string) => name.replace(/\W/g, "_").replace(/^(?=\d)/, "_");

export const hostGroup = (host: string): string => groupName(`host_${host}`);

export function inventoryOf(cluster: string, members: Member[]): Inventory {
  const hosts = new Map<string, InventoryHost>();
  const children = new Map<string, Group>();
  for (const { name, address, user, host, size, groups } of members) {
    hosts.set(name, withoutUndefined({ ansible_host: address || undefined, ansible_user: user }));
    for (const group of [cluster, host && hostGroup(host), size && `size_${size}`, ...groups]) {
      // Every host is in `all` already, and Ansible refuses it as a child of itself.
      if (!group || group === "all") continue;
      const others = children.get(groupName(group))?.hosts;
      children.set(groupName(group), { hosts: { ...others, [name]: {} } });
    }
  }
  return { all: { hosts: Object.fromEntries(hosts), children: Object.fromEntries(children) } };
}
