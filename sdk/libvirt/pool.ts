import type * as pulumi from "@pulumi/pulumi";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withHostUri } from "../core/stack-config";
import type { LibvirtHostArgs } from "./host";

/** Where a pool's storage comes from. */
export interface LibvirtPoolSourceArgs {
  /**
   * For `logical` the volume group, for `zfs` the zpool or dataset, and for `rbd` the pool in Ceph.
   * **A change replaces the pool.**
   * @default The pool's `name`.
   */
  name?: pulumi.Input<string>;
  /**
   * For `logical` and `zfs`: blank devices to make the volume group or zpool from, if the host does not have it.
   * **A change replaces the pool.**
   * @example ["/dev/sdb"]
   */
  devices?: pulumi.Input<pulumi.Input<string>[]>;
  /** For `netfs`: the NFS server. **A change replaces the pool.** */
  host?: pulumi.Input<string>;
  /**
   * For `netfs`: the folder that the server exports. **A change replaces the pool.**
   * @example "/export/vms"
   */
  dir?: pulumi.Input<string>;
  /**
   * For `rbd`: Ceph's monitors, each with a port if need be. They change in place.
   * @example ["mon1.example.org", "10.0.0.2:6789"]
   */
  hosts?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * For `rbd`: the Ceph user, without `client.`. Leave it out for a cluster with no authentication.
   * **A change replaces the pool.**
   */
  username?: pulumi.Input<string>;
  /**
   * That user's key, as `ceph auth get-key` prints it. It is always secret, is kept in a private libvirt secret
   * that goes with the pool, and changes in place.
   */
  key?: pulumi.Input<string>;
  /**
   * In place of `key`: a libvirt secret that the host has already. It is never deleted.
   * **A change replaces the pool.**
   */
  secretUuid?: pulumi.Input<string>;
}

/** What a `LibvirtPool` takes. */
export interface LibvirtPoolArgs extends LibvirtHostArgs {
  /**
   * The pool's name, unique on its host. Changing it replaces the pool.
   * @default The resource's name with a random suffix.
   */
  name?: pulumi.Input<string>;
  /**
   * A folder, an LVM volume group, an NFS export, a ZFS pool, or a pool in Ceph. Changing it replaces the pool.
   * @default "dir"
   */
  type?: pulumi.Input<"dir" | "logical" | "netfs" | "zfs" | "rbd">;
  /**
   * For `dir` the folder, and for `netfs` where the export is mounted. It is made if it is missing. Changing it
   * replaces the pool.
   * @default `/var/lib/libvirt/pools/NAME`
   */
  path?: pulumi.Input<string>;
  /** The storage of every type but `dir`. */
  source?: pulumi.Input<LibvirtPoolSourceArgs>;
  /**
   * Starts the pool when the host boots.
   * @default true
   */
  autostart?: pulumi.Input<boolean>;
}

const OUTPUTS = ["name", "type", "path", "secretUuid"] as const;

export interface LibvirtPool extends InputsAsOutputs<LibvirtPoolArgs, (typeof OUTPUTS)[number]> {}

/**
 * A storage pool on a libvirt host. It is not deleted while it holds volumes.
 *
 * @example
 * const fast = new LibvirtPool("fast", { type: "logical", source: { devices: ["/dev/nvme1n1"] } });
 * new LibvirtDomain("db", { pool: fast.name, disks: [{ image, sizeGiB: 40 }] });
 */
export class LibvirtPool extends PrivateCloudResource {
  /** The pool's name, as a VM's or a volume's `pool` takes it. */
  declare readonly name: pulumi.Output<string>;
  /** Its type in libvirt. */
  declare readonly type: pulumi.Output<string>;
  /** The folder on the host that holds its files or devices. An `rbd` pool has none. */
  declare readonly path: pulumi.Output<string | undefined>;
  /** The libvirt secret with which an `rbd` pool logs in. */
  declare readonly secretUuid: pulumi.Output<string | undefined>;

  constructor(name: string, args: LibvirtPoolArgs = {}, opts?: ResourceOptions) {
    super("LibvirtPool", name, withHostUri(args), OUTPUTS, opts);
  }

  /** Looks up a pool by its UUID or name, without managing it. */
  static get(
    name: string,
    id: pulumi.Input<string>,
    where: LibvirtHostArgs = {},
    opts?: ResourceOptions,
  ): LibvirtPool {
    return new LibvirtPool(name, where, { ...opts, id });
  }
}
