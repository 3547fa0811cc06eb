import type * as pulumi from "@pulumi/pulumi";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withHostUri } from "../core/stack-config";
import type { LibvirtHostArgs } from "./host";

/** The addresses that DHCP hands out, both ends included. */
export interface LibvirtDhcpRangeArgs {
  /** The first address to hand out. */
  start: pulumi.Input<string>;
  /** The last address to hand out. */
  end: pulumi.Input<string>;
}

/** An address that DHCP keeps for one NIC. */
export interface LibvirtLeaseArgs {
  /** The NIC that gets the address. */
  mac: pulumi.Input<string>;
  /** An address in `cidr`, inside or outside the DHCP range. */
  ip: pulumi.Input<string>;
  /** The name that DHCP gives the guest, and that the network's DNS resolves. */
  hostname?: pulumi.Input<string>;
}

/** What a `LibvirtNetwork` takes. */
export interface LibvirtNetworkArgs extends LibvirtHostArgs {
  /**
   * The network's name, unique on its host. Changing it replaces the network.
   * @default The resource's name with a random suffix.
   */
  name?: pulumi.Input<string>;
  /**
   * How guests reach the outside: behind the host's address (`"nat"`), under their own (`"routed"`), not at all
   * (`"isolated"`), or as members of the LAN on a bridge that the host has (`"bridged"`). Changing it replaces
   * the network.
   * @default "nat"
   */
  mode?: pulumi.Input<"nat" | "routed" | "isolated" | "bridged">;
  /**
   * The IPv4 subnet, whose first address is the host's. NAT and routed networks need one, an isolated one may
   * have one, and a bridged one cannot. Changing it replaces the network.
   * @example "10.20.0.0/24"
   */
  cidr?: pulumi.Input<string>;
  /**
   * For a bridged network, the host's existing bridge; for the others, the name of the bridge to make. Changing
   * it replaces the network.
   * @default The next free `virbrN`.
   */
  bridge?: pulumi.Input<string>;
  /**
   * The addresses that DHCP hands out: a range, `true` for all of `cidr`, or `false` for none but `leases`. It
   * changes on the running network.
   * @default true
   */
  dhcp?: pulumi.Input<boolean | LibvirtDhcpRangeArgs>;
  /** Fixed addresses. They change on the running network, and those that others added are left alone. */
  leases?: pulumi.Input<pulumi.Input<LibvirtLeaseArgs>[]>;
  /**
   * The domain of the guests' names. Changing it restarts the network, which is refused while VMs run on it.
   * @example "lab.example.org"
   */
  dnsDomain?: pulumi.Input<string>;
  /**
   * Starts the network when the host boots. It changes in place.
   * @default true
   */
  autostart?: pulumi.Input<boolean>;
}

const OUTPUTS = ["name", "bridge", "cidr", "gateway"] as const;

export interface LibvirtNetwork extends InputsAsOutputs<LibvirtNetworkArgs, (typeof OUTPUTS)[number]> {}

/**
 * A virtual network on a libvirt host, with DHCP and DNS.
 *
 * @example
 * const lan = new LibvirtNetwork("lan", { cidr: "10.20.0.0/24" });
 * new LibvirtDomain("web", { nics: [{ network: lan.name }] });
 */
export class LibvirtNetwork extends PrivateCloudResource {
  /** The network's name, as a NIC's `network` takes it. */
  declare readonly name: pulumi.Output<string>;
  /** The bridge on the host that guests are plugged into. */
  declare readonly bridge: pulumi.Output<string | undefined>;
  /** The IPv4 subnet, if the network has one. */
  declare readonly cidr: pulumi.Output<string | undefined>;
  /** The host's address in that subnet. */
  declare readonly gateway: pulumi.Output<string | undefined>;

  constructor(name: string, args: LibvirtNetworkArgs, opts?: ResourceOptions) {
    super("LibvirtNetwork", name, withHostUri(args), OUTPUTS, opts);
  }

  /** Looks up a network by its UUID or name, without managing it. */
  static get(
    name: string,
    id: pulumi.Input<string>,
    where: LibvirtHostArgs = {},
    opts?: ResourceOptions,
  ): LibvirtNetwork {
    return new LibvirtNetwork(name, where, { ...opts, id });
  }
}
