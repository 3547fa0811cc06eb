/** Lists a cluster's VMs as Ansible's YAML inventory does. JSON of the same shape is valid there. */
import { withoutUndefined } from "./merge";

export interface InventoryHost {
  /** The VM's address, where one is known. Without it Ansible connects to the VM's name. */
  ansible_host?: string;
  /** The node's `user`. */
  ansible_user?: string;
}

export interface Inventory {
  all: {
    /** By the VMs' full names. */
    hosts: Record<string, InventoryHost>;
    /** The groups: the cluster's name, `host_NAME`, `size_NAME`, and the nodes' own. */
    children: Record<string, { hosts: Record<string, object> }>;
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

export function inventoryOf(cluster: string, members: Member[]): Inventory {
  const hosts = new Map<string, InventoryHost>();
  const children = new Map<string, { hosts: Record<string, object> }>();
  for (const { name, address, user, host, size, groups } of members) {
    hosts.set(name, withoutUndefined({ ansible_host: address || undefined, ansible_user: user }));
    for (const group of [cluster, host && `host_${host}`, size && `size_${size}`, ...groups]) {
      // Every host is in `all` already, and Ansible refuses it as a child of itself.
      if (!group || group === "all") continue;
      const others = children.get(groupName(group))?.hosts;
      children.set(groupName(group), { hosts: { ...others, [name]: {} } });
    }
  }
  return { all: { hosts: Object.fromEntries(hosts), children: Object.fromEntries(children) } };
}
