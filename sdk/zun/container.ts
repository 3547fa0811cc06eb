import type { Input, Output } from "@pulumi/pulumi";
import type { OpenStackArgs } from "../openstack/cloud";
import { PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withCloud } from "../core/stack-config";

type Words = Input<string | Input<string>[]>;
type TextMap = Input<Record<string, Input<string | number | boolean>>>;

/** A Cinder volume in the container. Give exactly one of `volumeId` and `volumeSizeGiB`. */
export interface ZunMountArgs {
  /** The absolute path in the container. */
  mountPath: Input<string>;
  /** The name or id of a volume that exists. It outlives the container. */
  volumeId?: Input<string>;
  /** The size of a new volume. **It is deleted with the container, also when that is replaced.** */
  volumeSizeGiB?: Input<number>;
}

/** One network of the container. Give exactly one of `network` and `port`. */
export interface ZunNetworkArgs {
  /** A network's name or id. Zun makes a port on it. */
  network?: Input<string>;
  /**
   * The IPv4 or IPv6 address to have on `network`.
   * @default one that Neutron chooses
   */
  fixedIp?: Input<string>;
  /** The name or id of a port that exists. It keeps its own security groups, and outlives the container. */
  port?: Input<string>;
}

/** A command that the container's runtime repeats to learn whether it is healthy. */
export interface ZunHealthcheckArgs {
  /** A shell command, which exits with 0 when all is well. */
  command: Input<string>;
  /**
   * The time between checks.
   * @default the runtime's
   */
  intervalSeconds?: Input<number>;
  /**
   * How long one check may take.
   * @default the runtime's
   */
  timeoutSeconds?: Input<number>;
  /**
   * How many checks in a row must fail.
   * @default the runtime's
   */
  retries?: Input<number>;
}

/** What a `ZunContainer` takes. */
export interface ZunContainerArgs extends OpenStackArgs {
  /**
   * The container's name. It changes in place.
   * @default the resource's name with a random suffix
   */
  name?: Input<string>;
  /**
   * The image, as a registry's reference or the name or id of a Glance image. Changing it replaces.
   * @example "nginx:1.27"
   */
  image: Input<string>;
  /**
   * Where the image comes from. Changing it replaces.
   * @default the cloud's choice
   */
  imageDriver?: Input<"docker" | "glance">;
  /**
   * When to pull the image. Most clouds let only an administrator set it. Changing it replaces.
   * @default `"always"` for the tag `latest`, otherwise `"ifnotpresent"`
   */
  imagePullPolicy?: Input<"ifnotpresent" | "always" | "never">;
  /**
   * A list of words, or text that is split as a POSIX shell would, with nothing expanded. Changing it replaces.
   * @default the image's
   * @example ["sh", "-c", "migrate && serve"]
   */
  command?: Words;
  /**
   * What `command` is passed to, written in the same way. Changing it replaces.
   * @default the image's
   */
  entrypoint?: Words;
  /**
   * How many CPUs it may use, fractions included. It changes in place, and stays as it is if removed.
   * @default the cloud's choice
   */
  cpu?: Input<number>;
  /**
   * Its memory limit. It changes in place, and stays as it is if removed.
   * @default the cloud's choice
   */
  memoryMiB?: Input<number>;
  /** Environment variables. Numbers and booleans become text. Changing them replaces. */
  environment?: TextMap;
  /**
   * The absolute path at which the command starts. Changing it replaces.
   * @default the image's
   */
  workdir?: Input<string>;
  /** Labels on the container. Changing them replaces. */
  labels?: TextMap;
  /**
   * The host name inside the container. Changing it replaces.
   * @default the runtime's choice
   */
  hostname?: Input<string>;
  /**
   * When the runtime starts it again. `"on-failure:3"` gives up after three tries. Changing it replaces.
   * @default "no"
   */
  restartPolicy?: Input<"no" | "on-failure" | `on-failure:${number}` | "always" | "unless-stopped">;
  /**
   * Keeps standard input open. An interactive container that stops counts as failed. Changing it replaces.
   * @default false
   */
  interactive?: Input<boolean>;
  /**
   * Gives it a terminal. Changing it replaces.
   * @default false
   */
  tty?: Input<boolean>;
  /**
   * Has Zun rebuild it if it vanishes from its host. Changing it replaces.
   * @default false
   */
  autoHeal?: Input<boolean>;
  /**
   * How the runtime checks its health. `pulumi up` does not wait for the check. Changing it replaces.
   * @default the image's
   */
  healthcheck?: Input<ZunHealthcheckArgs>;
  /**
   * The zone to run in. Changing it replaces.
   * @default the cloud's choice
   */
  availabilityZone?: Input<string>;
  /**
   * Hints for Zun's scheduler. Changing them replaces.
   * @example { "label:disk": "ssd" }
   */
  hints?: TextMap;
  /**
   * Security groups, by name or id, for the ports that Zun makes. Changing them replaces.
   * @default the project's `default` group
   */
  securityGroups?: Input<Input<string>[]>;
  /**
   * Ports to open to everyone, in a security group that Zun makes. It cannot go with `securityGroups`.
   * Changing them replaces.
   * @example [80, "53/udp"]
   */
  exposedPorts?: Input<Input<number | string>[]>;
  /** Cinder volumes to mount. Changing them replaces. */
  mounts?: Input<Input<ZunMountArgs>[]>;
  /**
   * Its networks, each at most once. They change in place.
   * @default one that Zun chooses: the project's oldest
   */
  networks?: Input<Input<ZunNetworkArgs>[]>;
}

/** One address of a container. */
export interface ZunAddress {
  /** The IP address. */
  addr: string;
  /** 4 or 6. */
  version: number;
  /** The id of its Neutron port, to which a floating IP can be bound. */
  port: string;
  /** The id of its subnet. */
  subnetId: string;
}

const OUTPUTS = ["name", "status", "addresses", "ipAddress", "volumeIds"] satisfies (keyof ZunContainer)[];

/**
 * A container in OpenStack's Zun. It is ready when it runs, or has run to its end.
 *
 * @example
 * new ZunContainer("web", { image: "nginx:1.27", networks: [{ network: "private" }], exposedPorts: [80] });
 */
export class ZunContainer extends PrivateCloudResource {
  /** The container's name. */
  declare readonly name: Output<string>;
  /** Zun's word for its state, such as `Running` or `Stopped`. */
  declare readonly status: Output<string>;
  /** Its addresses on each network, under both the network's id and its name. */
  declare readonly addresses: Output<Record<string, ZunAddress[]>>;
  /** Its address on the first network, IPv4 if it has one. */
  declare readonly ipAddress: Output<string | undefined>;
  /** The id of the volume at each `mountPath`. It is empty after `import` and `get`. */
  declare readonly volumeIds: Output<Record<string, string>>;

  constructor(name: string, args: ZunContainerArgs, opts?: ResourceOptions) {
    super("ZunContainer", name, withCloud(args), OUTPUTS, opts);
  }

  /** Looks up a container by its id or name, without managing it. */
  static get(
    name: string,
    id: Input<string>,
    where: OpenStackArgs = {},
    opts?: ResourceOptions,
  ): ZunContainer {
    return new ZunContainer(name, where as ZunContainerArgs, { ...opts, id });
  }
}
