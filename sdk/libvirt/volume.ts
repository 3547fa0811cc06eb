import type * as pulumi from "@pulumi/pulumi";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withHostUri } from "../core/stack-config";
import type { LibvirtHostArgs } from "./host";

/** What a `LibvirtVolume` takes. */
export interface LibvirtVolumeArgs extends LibvirtHostArgs {
  /**
   * The volume's file name, unique in its pool. Changing it replaces the volume, and its data is lost.
   * @default The resource's name with a random suffix.
   */
  name?: pulumi.Input<string>;
  /**
   * A pool's name, or the path of a folder on the host, for which a pool is found or defined. Naming another
   * pool replaces the volume, and its data is lost.
   * @default "default"
   */
  pool?: pulumi.Input<string>;
  /**
   * The size that a guest sees, rounded up to whole MiB. It grows in place, also under a running VM, and
   * cannot shrink.
   * @example 0.5
   */
  sizeGiB: pulumi.Input<number>;
  /**
   * The file's format. Both take room only as they are written. In LVM, ZFS and Ceph a volume is always raw.
   * Changing it replaces the volume, and its data is lost.
   * @default "qcow2"
   */
  format?: pulumi.Input<"qcow2" | "raw">;
}

const OUTPUTS = ["name", "pool", "path", "format", "sizeBytes"] as const;

export interface LibvirtVolume extends InputsAsOutputs<LibvirtVolumeArgs, (typeof OUTPUTS)[number]> {}

/**
 * An empty disk with a life of its own, so that its data outlives the VMs that it is attached to.
 *
 * @example
 * const data = new LibvirtVolume("data", { sizeGiB: 100 }, { protect: true });
 * new LibvirtDomain("db", {
 *   disks: [{ name: "root", image }, { name: "data", volume: data.path, format: data.format }],
 * });
 */
export class LibvirtVolume extends PrivateCloudResource {
  /** The volume's name in its pool. */
  declare readonly name: pulumi.Output<string>;
  /** The name of the pool that holds it. */
  declare readonly pool: pulumi.Output<string>;
  /** Its path on the host, or `rbd:POOL/NAME` in Ceph. This is also the resource's id. */
  declare readonly path: pulumi.Output<string>;
  /** The format that the volume was made or imported with. */
  declare readonly format: pulumi.Output<"qcow2" | "raw">;
  /** The size that a guest sees. */
  declare readonly sizeBytes: pulumi.Output<number>;

  constructor(name: string, args: LibvirtVolumeArgs, opts?: ResourceOptions) {
    super("LibvirtVolume", name, withHostUri(args), OUTPUTS, opts);
  }

  /** Looks up a volume by its path, by `POOL/NAME`, or by its name in `where.pool`, without managing it. */
  static get(
    name: string,
    id: pulumi.Input<string>,
    where: Pick<LibvirtVolumeArgs, "uri" | "pool"> = {},
    opts?: ResourceOptions,
  ): LibvirtVolume {
    return new LibvirtVolume(name, where as LibvirtVolumeArgs, { ...opts, id });
  }
}
