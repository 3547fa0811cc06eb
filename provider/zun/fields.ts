/** One descriptor for each of a container's inputs and outputs. `ZunContainerArgs` documents them. */
import { posix } from "node:path";
import { z } from "zod";
import type { ZunAddress, ZunContainerArgs } from "../../sdk/zun/container";
import { asSet, defineFields, type InputsOf, type OutputFields, schemaOf } from "../lifecycle/fields";
import { isMark } from "../lifecycle/marks";
import { UNKNOWN } from "../lifecycle/paths";
import {
  asText,
  atLeast,
  cloudFields,
  declaredPart,
  nicSchema,
  plainAddress,
  UNREADABLE,
  unreadable,
  type Wires,
} from "../openstack";
import type { Container } from "./api";
import { canBeSplit, joinWords, wordsOf } from "./words";

/** On a container whose volumes this package made. Like the other marks, it never changes. */
export const VOLUMES_LABEL = "pulumi_volumes";

const text = z.string().min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const absolutePath = z.string().startsWith("/", 'must be an absolute path, such as "/data".');

const commandLine = z.union([
  z
    .string()
    .refine(canBeSplit, "has a quote or a backslash that is left open. Close it, or give a list of words."),
  z.array(z.string()),
]);

const mount = z
  .strictObject({
    mountPath: absolutePath.max(255),
    volumeId: text.optional(),
    volumeSizeGiB: z.int().positive().optional(),
  })
  .refine(
    ({ volumeId, volumeSizeGiB }) => (volumeId === undefined) !== (volumeSizeGiB === undefined),
    "needs exactly one of volumeId (a volume that exists) and volumeSizeGiB (a new one).",
  );

export const plainPath = (path: string): string => posix.normalize(path).replace(/(.)\/$/, "$1");
const plainPort = (port: number | string): string =>
  String(port).includes("/") ? String(port) : `${port}/tcp`;

function isPort(port: number | string): boolean {
  const number = Number(/^([1-9]\d*)\/(tcp|udp)$/.exec(plainPort(port))?.[1]);
  return number <= 65535;
}

type CommandLine = z.infer<typeof commandLine>;

/** Zun fills an empty one in from the image. */
function readCommandLine(value: Container["command"], declared?: CommandLine) {
  return wordsOf(declared ?? []).length > 0 ? (value ?? undefined) : UNREADABLE;
}

function readRestartPolicy(policy: Container["restart_policy"]) {
  const { Name: name = "no", MaximumRetryCount: retries } = policy ?? {};
  return Number(retries) > 0 ? (`on-failure:${Number(retries)}` as const) : name;
}

function readHealthcheck(healthcheck: Container["healthcheck"]) {
  if (!healthcheck?.test) return undefined;
  const { test, interval, timeout, retries } = healthcheck;
  return {
    command: test,
    ...(interval && { intervalSeconds: interval }),
    ...(timeout && { timeoutSeconds: timeout }),
    ...(retries && { retries }),
  };
}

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
      asSet(nics.map(({ network, port, fixedIp }) => [network, port, fixedIp && plainAddress(fixedIp)])),
  },
  image: {
    schema: z.string().min(2).max(255).regex(/^\S*$/, "must not contain spaces."),
    change: "replace",
    wire: "image",
  },
  imageDriver: {
    schema: z.enum(["docker", "glance"]).optional(),
    change: "replace",
    wire: { name: "image_driver", read: (driver: Container["image_driver"]) => driver ?? UNREADABLE },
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
        return atLeast(microversion, "1.20") || argv.length === 0 ? argv : joinWords(argv);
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
    change: "replace",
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

export const schema = schemaOf(fields).superRefine(({ securityGroups, exposedPorts, mounts }, context) => {
  const refuse = (path: (string | number)[], message: string) =>
    context.addIssue({ code: "custom", path, message });
  if (securityGroups?.length && exposedPorts?.length) {
    refuse(
      ["exposedPorts"],
      "cannot go with securityGroups, since Zun makes a group for them. Open the ports in your own group.",
    );
  }
  const paths = (mounts ?? []).map(({ mountPath }) => plainPath(mountPath));
  paths.forEach((path, index) => {
    const first = paths.indexOf(path);
    if (first < index && path !== UNKNOWN)
      refuse(["mounts", index, "mountPath"], `is also that of mounts[${first}]. Choose another.`);
  });
});

export type Inputs = InputsOf<typeof fields>;
export type Mount = z.infer<typeof mount>;

export interface Outputs {
  name: string;
  status: string;
  addresses: Record<string, ZunAddress[]>;
  ipAddress?: string;
  volumeIds: Record<string, string>;
  /** The id of each security group, volume and port that the inputs name, under "KIND NAME". */
  __ids: Record<string, string>;
  /** The networks that this resource attached, and so may detach. */
  __networks: string[];
  /** The nonce on the volumes that go with the container. */
  __volumeNonce?: string;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: {},
  status: {},
  addresses: { from: ["networks"] },
  ipAddress: { from: ["networks"] },
  volumeIds: { from: ["mounts"] },
  __ids: { from: ["networks", "mounts", "securityGroups"] },
  __networks: { from: ["networks"] },
  __volumeNonce: {},
};
