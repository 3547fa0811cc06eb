/** One descriptor for each of a container's inputs and outputs. `ZunContainerArgs` documents them. */
import { join } from "shlex";
import { z } from "zod";
import type { ZunAddress, ZunContainerArgs } from "../../sdk/zun/container";
import { asSet, defineFields, type InputsOf, type OutputFields, schemaOf } from "../lifecycle/fields";
import { isMark } from "../lifecycle/marks";
import { formatPath, UNKNOWN } from "../lifecycle/paths";
import {
  asText,
  atLeast,
  cloudFields,
  declaredPart,
  nicSchema,
  canonicalAddress,
  UNREADABLE,
  unreadable,
  type Wires,
} from "../openstack";
import type { Container } from "./api";
import {
  text,
  scalar,
  absolutePath,
  commandLine,
  mount,
  registry,
  floatingIp,
  IMAGE,
  hostIn,
  plainPath,
  plainPort,
  isPort,
  wordsOf,
  ifShown,
  readCommandLine,
  readRestartPolicy,
  readHealthcheck,
} from "./values";

/** On a container whose volumes this package made. Like the other marks, it never changes. */
export const VOLUMES_LABEL = "pulumi_volumes";

export const fields = defineFields<ZunContainerArgs, Wires<ZunContainerArgs>>()({
  ...cloudFields,
  name: {
    schema: z
      .string()
      .regex(
        /^[a-z\d][\w.-]{1,254}$/i,
        'must be 2 to 255 letters, digits, "_", "." or "-", starting with a letter or digit.',
      )
      .optional(),
    change: "update",
    wire: "name",
  },
  cpu: { schema: z.number().positive().optional(), change: "update", wire: "cpu" },
  memoryMiB: {
    schema: z.int().positive().optional(),
    change: "update",
    wire: { name: "memory", read: (memory?: string) => (memory ? parseInt(memory, 10) : undefined) },
  },
  networks: {
    schema: z.array(nicSchema).optional(),
    change: "update",
    meaning: (nics) =>
      asSet(nics.map(({ network, port, fixedIp }) => [network, port, fixedIp && canonicalAddress(fixedIp)])),
  },
  floatingIp: { schema: floatingIp.optional(), change: "update" },
  running: { schema: z.boolean().optional(), change: "update" },
  waitFor: {
    schema: z.enum(["running", "exit"]).optional(),
    change: "update",
    serviceDefault: "running",
    onlyAffectsOutputs: true,
  },
  // Only the login changes in place: see diff.ts.
  registry: { schema: registry.optional(), change: "update", secret: () => [["password"]], since: "1.31" },
  image: {
    schema: z
      .string()
      .min(2)
      .max(255)
      .regex(
        IMAGE,
        'must be a name such as "registry.example.org/team/app:1.2", with no spaces, and no capitals before the tag. Give the id of a Glance image whose name is not.',
      ),
    change: "replace",
    wire: "image",
  },
  imageDriver: {
    schema: z.enum(["docker", "glance"]).optional(),
    change: "replace",
    wire: { name: "image_driver", read: ifShown<Container["image_driver"]> },
  },
  imagePullPolicy: {
    schema: z.enum(["ifnotpresent", "always", "never"]).optional(),
    change: "replace",
    wire: { name: "image_pull_policy", read: unreadable },
  },
  command: {
    schema: commandLine.optional(),
    change: "replace",
    meaning: wordsOf,
    wire: {
      name: "command",
      send(command, microversion) {
        const argv = wordsOf(command);
        return atLeast(microversion, "1.20") || argv.length === 0 ? argv : join(argv);
      },
      read: readCommandLine,
    },
  },
  entrypoint: {
    schema: commandLine.optional(),
    change: "replace",
    meaning: wordsOf,
    wire: { name: "entrypoint", send: wordsOf, read: readCommandLine },
    since: "1.40",
  },
  environment: {
    schema: z.record(z.string().regex(/^[^=]+$/, 'must be a name, with no "=".'), scalar).optional(),
    change: "replace",
    meaning: asText,
    wire: { name: "environment", send: asText, read: declaredPart },
  },
  labels: {
    schema: z
      .record(
        text.refine(
          (key) => !isMark(key) && key !== VOLUMES_LABEL,
          "is a label that this package sets. Choose another.",
        ),
        scalar,
      )
      .optional(),
    change: "replace",
    meaning: asText,
    wire: { name: "labels", send: asText, read: declaredPart },
  },
  workdir: { schema: absolutePath.optional(), change: "replace", meaning: plainPath, wire: "workdir" },
  hostname: {
    schema: z
      .string()
      .regex(/^[\w.-]{2,63}$/, 'must be 2 to 63 letters, digits, "_", "." or "-".')
      .optional(),
    change: "replace",
    wire: "hostname",
  },
  restartPolicy: {
    schema: z
      .string()
      .regex(
        /^(no|always|unless-stopped|on-failure(:\d{1,9})?)$/,
        'must be "no", "on-failure", "on-failure:RETRIES", "always" or "unless-stopped".',
      )
      .optional(),
    change: "replace",
    serviceDefault: "no",
    meaning: (policy: string) => policy.replace(/:0+$/, ""),
    wire: {
      name: "restart_policy",
      send(policy) {
        const [name, retries = "0"] = policy.split(":");
        return { Name: name, MaximumRetryCount: retries };
      },
      read: readRestartPolicy,
    },
  },
  interactive: {
    schema: z.boolean().optional(),
    change: "replace",
    serviceDefault: false,
    wire: "interactive",
  },
  tty: {
    schema: z.boolean().optional(),
    change: "replace",
    serviceDefault: false,
    wire: "tty",
    since: "1.36",
  },
  // This and `availabilityZone` came in Rocky with no microversion of their own; 1.20 has both.
  autoHeal: {
    schema: z.boolean().optional(),
    change: "update",
    serviceDefault: false,
    wire: "auto_heal",
    since: "1.20",
  },
  healthcheck: {
    schema: z
      .strictObject({
        command: text,
        intervalSeconds: z.int().positive().optional(),
        timeoutSeconds: z.int().positive().optional(),
        retries: z.int().positive().optional(),
      })
      .optional(),
    change: "replace",
    wire: {
      name: "healthcheck",
      send: ({ command, intervalSeconds, timeoutSeconds, retries }) => ({
        cmd: command,
        interval: intervalSeconds,
        timeout: timeoutSeconds,
        retries,
      }),
      read: readHealthcheck,
    },
    since: "1.22",
  },
  availabilityZone: {
    schema: text.optional(),
    change: "replace",
    wire: { name: "availability_zone", read: unreadable },
    since: "1.20",
  },
  hints: {
    schema: z.record(text, scalar).optional(),
    change: "replace",
    meaning: asText,
    wire: { name: "hints", send: asText, read: unreadable },
  },
  diskGiB: { schema: z.int().positive().optional(), change: "replace", wire: "disk" },
  cpuPolicy: {
    schema: z.enum(["shared", "dedicated"]).optional(),
    change: "replace",
    serviceDefault: "shared",
    wire: "cpu_policy",
    since: "1.28",
  },
  runtime: { schema: text.optional(), change: "replace", wire: { name: "runtime", read: ifShown<string> } },
  host: {
    schema: z
      .string()
      .regex(/^[\w.-]{1,255}$/, 'must be a host name of letters, digits, "_", "." or "-".')
      .optional(),
    change: "replace",
    wire: { name: "host", read: ifShown<string> },
    since: "1.39",
  },
  privileged: {
    schema: z.boolean().optional(),
    change: "replace",
    serviceDefault: false,
    // Policy would refuse `false` too.
    wire: {
      name: "privileged",
      send: (privileged) => privileged || undefined,
      read: (privileged?: boolean, declared?: boolean) => privileged ?? (declared ? UNREADABLE : false),
    },
    since: "1.21",
  },
  files: {
    schema: z.array(z.strictObject({ path: absolutePath.max(255), content: z.string() })).optional(),
    change: "replace",
    meaning: (files) => asSet(files.map(({ path, content }) => [plainPath(path), content])),
    since: "1.23",
  },
  securityGroups: { schema: z.array(text).optional(), change: "replace", meaning: asSet },
  exposedPorts: {
    schema: z
      .array(
        z
          .union([z.number(), z.string()])
          .refine(isPort, 'must be a port from 1 to 65535, such as 80 or "53/udp".'),
      )
      .optional(),
    change: "replace",
    meaning: (ports) => asSet(ports.map(plainPort)),
    wire: {
      name: "exposed_ports",
      send: (ports) =>
        ports.length > 0 ? Object.fromEntries(ports.map((port) => [plainPort(port), {}])) : undefined,
      read: unreadable,
    },
    since: "1.24",
  },
  mounts: {
    schema: z.array(mount).optional(),
    change: "replace",
    meaning: (mounts) =>
      asSet(
        mounts.map(({ mountPath, volumeId, volumeSizeGiB }) => [
          plainPath(mountPath),
          volumeId,
          volumeSizeGiB,
        ]),
      ),
  },
});

export const schema = schemaOf(fields).superRefine((inputs, context) => {
  const { securityGroups, exposedPorts, mounts, files, image, registry, waitFor, restartPolicy, cpu } =
    inputs;
  const refuse = (path: (string | number)[], message: string) =>
    context.addIssue({ code: "custom", path, message });
  if (securityGroups?.length && exposedPorts?.length) {
    refuse(
      ["exposedPorts"],
      "cannot go with securityGroups, since Zun makes a group for them. Open the ports in your own group.",
    );
  }
  const targets = [
    ...(mounts ?? []).map((one, index) => ({ at: ["mounts", index, "mountPath"], path: one.mountPath })),
    ...(files ?? []).map((one, index) => ({ at: ["files", index, "path"], path: one.path })),
  ].filter(({ path }) => path !== UNKNOWN);
  for (const target of targets) {
    const first = targets.find(({ path }) => plainPath(path) === plainPath(target.path));
    if (first && first !== target)
      refuse(target.at, `is also that of ${formatPath(first.at.slice(0, 2))}. Choose another.`);
  }
  if (
    waitFor === "exit" &&
    (inputs.running || restartPolicy === "always" || restartPolicy === "unless-stopped")
  ) {
    refuse(
      ["waitFor"],
      '"exit" cannot go with running: true or a restartPolicy that starts the command again after it has succeeded. Remove one.',
    );
  }
  if (inputs.cpuPolicy === "dedicated" && cpu !== undefined && !Number.isInteger(cpu))
    refuse(["cpu"], 'must be a whole number with cpuPolicy "dedicated".');
  const host = hostIn(image);
  if (
    host &&
    typeof registry === "object" &&
    host.toLowerCase() !== registry.domain.split("/")[0]?.toLowerCase()
  ) {
    refuse(
      ["registry", "domain"],
      "is not the registry that image names, to which Zun would send this password. Make them agree.",
    );
  }
});

/** The inputs that policy keeps from members by default, each with its rule's name after `container:create:`. */
export const RESTRICTED = {
  imagePullPolicy: "image_pull_policy",
  runtime: "runtime",
  host: "requested_destination",
  privileged: "privileged",
} as const;

export type Inputs = InputsOf<typeof fields>;

export interface Outputs {
  name: string;
  status: string;
  addresses: Record<string, ZunAddress[]>;
  ipAddress?: string;
  floatingIpAddress?: string;
  volumeIds: Record<string, string>;
  exitCode?: number;
  logs?: string;
  /** The id of each security group, volume and port that the inputs name, under "KIND NAME". */
  __ids: Record<string, string>;
  /** The networks that this resource attached, and so may detach. */
  __networks: string[];
  /** The nonce on the volumes that go with the container. */
  __volumeNonce?: string;
  /** The name of the registry entry that goes with the container. */
  __registryName?: string;
  __floatingIpId?: string;
  /** The replaced container's port, while the floating IP that this one inherited is still on it. */
  __replacedPortId?: string;
  /** It broke after it had worked, and is not replaced because its volumes would go with it. */
  __keptForData?: true;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: ["name"] },
  status: {},
  addresses: { from: ["networks"], stableUnless: ["networks"] },
  ipAddress: { from: ["networks"], stableUnless: ["networks"] },
  floatingIpAddress: { from: ["floatingIp"], stableUnless: ["networks", "floatingIp"] },
  volumeIds: { from: ["mounts"], stableUnless: [] },
  exitCode: {},
  logs: {
    from: ["command", "entrypoint", "environment", "files", "hostname", "workdir", "networks", "mounts"],
  },
  __ids: { from: ["networks", "mounts", "securityGroups"] },
  __networks: { from: ["networks"] },
  __volumeNonce: {},
  __registryName: {},
  __floatingIpId: {},
  __replacedPortId: {},
  __keptForData: {},
};
