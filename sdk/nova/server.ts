import type { Input, Output } from "@pulumi/pulumi";
import type { Connection } from "../core/connection";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import type { ForeignMap } from "../core/seed";
import { withCloud } from "../core/stack-config";
import type { OpenStackArgs } from "../openstack/cloud";

/** One network interface: a network to make a port on, or a port that exists. */
export interface NovaNetworkArgs {
  /** A network's name or id. The port is made for the server, and deleted with it. */
  network?: Input<string>;
  /**
   * The IPv4 or IPv6 address to take on `network`.
   * @default one that Neutron chooses
   */
  fixedIp?: Input<string>;
  /** The name or id of a port to use instead. It keeps its own security groups, and outlives the server. */
  port?: Input<string>;
}

/** Where a server's floating IP comes from. */
export interface NovaFloatingIpArgs {
  /**
   * The name or id of the external network to allocate from. The address is released with the server.
   * @default with `reuseFree`, any pool for an idle address, and the cloud's only pool for a new one
   */
  pool?: Input<string>;
  /** A floating IP that the project has already. It is never released. */
  address?: Input<string>;
  /**
   * Takes one of the project's idle addresses if there is one. That one is never released.
   * @default false
   */
  reuseFree?: Input<boolean>;
  /**
   * With `reuseFree`, goes without a floating IP when none is idle, instead of allocating one.
   * @default false
   */
  optional?: Input<boolean>;
}

/** A root disk in Cinder. */
export interface NovaBootVolumeArgs {
  /** The volume's size. */
  sizeGiB: Input<number>;
  /**
   * The volume type's name or id. It needs Nova's microversion 2.67, and rules out `files`.
   * @default the cloud's
   */
  type?: Input<string>;
}

/** A small file for Nova to hand to the guest. */
export interface NovaFileArgs {
  /** The absolute path in the guest. */
  path: Input<string>;
  /** The file's text. */
  content: Input<string>;
}

/** What a `NovaServer` takes. */
export interface NovaServerArgs extends OpenStackArgs {
  /**
   * The server's name. It changes in place.
   * @default the resource's name and a random suffix
   */
  name?: Input<string>;
  /**
   * The image's name or id, required except on import. A name is looked up once, when the server is made.
   * **Another image replaces the server.**
   */
  image?: Input<string>;
  /** The flavor's name or id, required except on import. A change resizes the server, which restarts it. */
  flavor?: Input<string>;
  /** The key pair whose public key the guest gets. **Changing it replaces the server.** */
  keyName?: Input<string>;
  /**
   * Security groups, by name or id, for the ports that are made for the server. They change in place.
   * @default ["default"]
   */
  securityGroups?: Input<Input<string>[]>;
  /**
   * The zone to run in. **Changing it replaces the server.**
   * @default one that Nova chooses
   */
  availabilityZone?: Input<string>;
  /**
   * The server's interfaces. They are attached and detached in place.
   * @default the project's network, if it has just one
   */
  networks?: Input<Input<NovaNetworkArgs>[]>;
  /**
   * Boots from a new volume that is filled from `image`, and deleted with the server.
   * **Changing it replaces the server.**
   * @default the flavor's own disk
   */
  bootVolume?: Input<NovaBootVolumeArgs>;
  /** Existing volumes, by name or id. They are attached and detached in place, and outlive the server. */
  volumes?: Input<Input<string>[]>;
  /**
   * Gives the server a floating IP. It changes in place.
   * @example { pool: "public" }
   */
  floatingIp?: Input<NovaFloatingIpArgs>;
  /** Text for cloud-init, or an object, which is sent as cloud-config. **Changing it replaces the server.** */
  userData?: Input<string | ForeignMap>;
  /**
   * Gives the guest its metadata on a drive as well. **Changing it replaces the server.**
   * @default true with `files`, and else false unless the cloud forces one
   */
  configDrive?: Input<boolean>;
  /** Small files on the config drive, usually at most five of 7.5 KiB. **Changing them replaces the server.** */
  files?: Input<Input<NovaFileArgs>[]>;
  /** Keys and values on the server. They change in place, and keys that others set are left alone. */
  metadata?: Input<Record<string, Input<string>>>;
  /**
   * The administrator's password, always kept secret. It changes in place where the guest runs an agent.
   * @default a random one
   */
  adminPassword?: Input<string>;
  /**
   * Which kind of address `ipAddress` is. Floating and globally routable addresses are public.
   * @default "public" if the server has a floating IP, else "private", and failing that the other
   */
  sshInterface?: Input<"public" | "private">;
  /**
   * The IP version of `ipAddress`.
   * @default 4
   */
  ipVersion?: Input<4 | 6>;
  /** Ranges that `ipAddress` is never chosen from, such as `"192.168.50.0/24"`. */
  ignoreCidrs?: Input<Input<string>[]>;
  /**
   * Metadata that a hosting provider's automation sets when it is done. A create waits for all of it.
   * @example { rackconnect_automation_status: "DEPLOYED" }
   */
  waitForMetadata?: Input<Record<string, Input<string>>>;
  /**
   * Deletes a server whose create fails or times out, instead of keeping it in state to be looked at.
   * @default false
   */
  deleteOnFailure?: Input<boolean>;
}

const OUTPUTS = [
  "name",
  "status",
  "imageId",
  "flavorId",
  "ipAddress",
  "publicIps",
  "privateIps",
  "floatingIpAddress",
  "adminPassword",
  "connection",
] as const;

export interface NovaServer extends InputsAsOutputs<NovaServerArgs, (typeof OUTPUTS)[number]> {}

/**
 * An OpenStack server, taken from nothing to an address that can be connected to.
 *
 * @example
 * const app = new NovaServer("app", {
 *   image: "debian-12",
 *   flavor: "m1.small",
 *   networks: [{ network: "private" }],
 *   floatingIp: { pool: "public" },
 * });
 */
export class NovaServer extends PrivateCloudResource {
  /** The server's name in Nova. */
  declare readonly name: Output<string>;
  /** Nova's status, such as `ACTIVE`. */
  declare readonly status: Output<string>;
  /** The image that the server was made from. An imported server that boots from a volume has none. */
  declare readonly imageId: Output<string | undefined>;
  /** The id of its flavor. */
  declare readonly flavorId: Output<string>;
  /** The address to connect to, chosen by `sshInterface`, `ipVersion` and `ignoreCidrs`. */
  declare readonly ipAddress: Output<string>;
  /** Its floating addresses, then its globally routable fixed ones. */
  declare readonly publicIps: Output<string[]>;
  /** Its other fixed addresses, in the order of `networks`. */
  declare readonly privateIps: Output<string[]>;
  /** The address that `floatingIp` gave it. */
  declare readonly floatingIpAddress: Output<string | undefined>;
  /** The administrator's password, as a secret. An imported server has none. */
  declare readonly adminPassword: Output<string | undefined>;
  /** What `Bootstrap` needs to reach the server. */
  declare readonly connection: Output<Connection>;

  constructor(name: string, args: NovaServerArgs, opts?: ResourceOptions) {
    super("NovaServer", name, withCloud(args), OUTPUTS, opts);
  }

  /** Looks up a server by its id or name, without managing it. */
  static get(name: string, id: Input<string>, where: OpenStackArgs = {}, opts?: ResourceOptions) {
    return new NovaServer(name, where, { ...opts, id });
  }
}
