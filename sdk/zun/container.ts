import type { Input, Output } from "@pulumi/pulumi";
import type { OpenStackArgs } from "../openstack/cloud";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withCloud } from "../core/stack-config";

type Words = Input<string | Input<string>[]>;
type TextMap = Input<Record<string, Input<string | number | boolean>>>;

/** A Cinder volume in the container. Give exactly one of `volumeId` and `volumeSizeGiB`. */
export interface ZunMountArgs {
  /** The absolute path in the container. */
  mountPath: Input<string>;
  /** The name or id of a volume that exists. It outlives the container. **Zun formats it unless it holds ext4.** */
  volumeId?: Input<string>;
  /** The size of a new volume. **It is deleted with the container, also when that is replaced.** */
  volumeSizeGiB?: Input<number>;
  /**
   * Accepts that Zun formats the volume unless it holds ext4. Without it, the preview warns of that, and refuses a
   * bootable volume. Changing it touches nothing.
   * @default false
   */
  allowFormat?: Input<boolean>;
}

/** A file that is mounted in the container. */
export interface ZunFileArgs {
  /** The absolute path in the container. */
  path: Input<string>;
  /** The text, which may be a secret. */
  content: Input<string>;
}

/** A login to a private registry. It is kept in Zun for as long as the container exists. */
export interface ZunRegistryArgs {
  /**
   * The registry's host, which Zun puts before an `image` that names none. **Changing it replaces.**
   * @example "registry.example.org:5000"
   */
  domain: Input<string>;
  /** The user to log in as. */
  username: Input<string>;
  /** The user's password or token. It is always secret. */
  password: Input<string>;
}

/** Where a container's floating IP comes from. Give exactly one of `pool` and `address`. */
export interface ZunFloatingIpArgs {
  /** The name or id of the external network to allocate from. The address is released with the resource. */
  pool?: Input<string>;
  /** A floating IP that the project has already. It is never released. */
  address?: Input<string>;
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
   * The login for pulling the image: the name or id of a registry in Zun, or the login itself. A new `username` or
   * `password` changes in place, and **any other change replaces.**
   * @example { domain: "registry.example.org", username: "deploy", password: config.requireSecret("token") }
   */
  registry?: Input<string | ZunRegistryArgs>;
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
   * Its share of a busy host, counted in CPUs. **It is a weight and not a limit:** idle CPUs are used freely. It
   * changes in place, and stays as it is if removed.
   * @default the cloud's choice
   */
  cpu?: Input<number>;
  /**
   * Its memory limit. It changes in place, and stays as it is if removed.
   * @default the cloud's choice
   */
  memoryMiB?: Input<number>;
  /**
   * The limit on what it writes outside its mounts. Not every host can set one. Changing it replaces.
   * @default the cloud's choice
   */
  diskGiB?: Input<number>;
  /**
   * `"dedicated"` pins it to `cpu` whole CPUs, on a host that is set up for that. Changing it replaces.
   * @default "shared"
   */
  cpuPolicy?: Input<"shared" | "dedicated">;
  /**
   * `true` keeps it running: `pulumi up` starts it if a refresh finds it stopped. `false` keeps it stopped.
   * @default started once, and kept running only if `restartPolicy` or `interactive` says so
   */
  running?: Input<boolean>;
  /**
   * `"exit"` makes it a job: `pulumi up` waits for the command to end, and fails unless the exit code is 0.
   * `"running"` waits until the command has lasted 1.5 s, or has ended with 0.
   * @default "running"
   */
  waitFor?: Input<"running" | "exit">;
  /**
   * Files to mount, made from text. Changing them replaces.
   * @example [{ path: "/etc/app.conf", content: "port = 80" }]
   */
  files?: Input<Input<ZunFileArgs>[]>;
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
   * Has Zun rebuild it if it vanishes from its host. It changes in place.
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
   * The host to run on. Most clouds let only an administrator set it. Changing it replaces.
   * @default the scheduler's choice
   */
  host?: Input<string>;
  /**
   * The OCI runtime. Most clouds let only an administrator set it. Changing it replaces.
   * @default the cloud's choice
   * @example "kata"
   */
  runtime?: Input<string>;
  /**
   * Gives it all of root's powers on its host. Zun's default policy lets nobody set it. Changing it replaces.
   * @default false
   */
  privileged?: Input<boolean>;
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
  /**
   * A floating IP, which passes to the container's replacement. It changes in place.
   * @example { pool: "public" }
   */
  floatingIp?: Input<ZunFloatingIpArgs>;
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

const OUTPUTS = [
  "name",
  "status",
  "addresses",
  "ipAddress",
  "floatingIpAddress",
  "volumeIds",
  "exitCode",
  "logs",
] as const;

export interface ZunContainer extends InputsAsOutputs<ZunContainerArgs, (typeof OUTPUTS)[number]> {}

/**
 * A container in OpenStack's Zun. It is ready when its command keeps running, or has ended with exit code 0.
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
  /** The address of its `floatingIp`. */
  declare readonly floatingIpAddress: Output<string | undefined>;
  /** The id of the volume at each `mountPath`. It is empty after `import` and `get`. */
  declare readonly volumeIds: Output<Record<string, string>>;
  /** What its command ended with, while it is `Stopped`. */
  declare readonly exitCode: Output<number | undefined>;
  /**
   * With `waitFor: "exit"`, the last 1,000 lines that it printed, up to 65,536 characters. It is secret if the container
   * was given a secret.
   */
  declare readonly logs: Output<string | undefined>;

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
