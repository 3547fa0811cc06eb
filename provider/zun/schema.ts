/** A container's inputs and outputs. sdk/zun/container.ts documents them. */
import { posix } from "node:path";
import { z } from "zod";
import { isMark } from "../lifecycle/marks";
import { UNKNOWN } from "../lifecycle/paths";
import { cloudShape, nicSchema } from "../openstack";
import { canBeSplit } from "./words";

/** On a container whose volumes this package made. Like the other marks, it never changes. */
export const VOLUMES_LABEL = "pulumi_volumes";

const text = z.string().min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const absolutePath = z.string().startsWith("/", 'must be an absolute path, such as "/data".');

const words = z.union([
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
export const plainPort = (port: number | string): string =>
  String(port).includes("/") ? String(port) : `${port}/tcp`;

function isPort(port: number | string): boolean {
  const number = Number(/^([1-9]\d*)\/(tcp|udp)$/.exec(plainPort(port))?.[1]);
  return number <= 65535;
}

export const schema = z
  .strictObject({
    ...cloudShape,
    name: z
      .string()
      .regex(
        /^[a-z\d][\w.-]{1,254}$/i,
        'must be 2 to 255 letters, digits, "_", "." or "-", starting with a letter or digit.',
      )
      .optional(),
    image: z.string().min(2).max(255).regex(/^\S*$/, "must not contain spaces."),
    imageDriver: z.enum(["docker", "glance"]).optional(),
    imagePullPolicy: z.enum(["ifnotpresent", "always", "never"]).optional(),
    command: words.optional(),
    entrypoint: words.optional(),
    cpu: z.number().positive().optional(),
    memoryMiB: z.int().positive().optional(),
    environment: z.record(z.string().regex(/^[^=]+$/, 'must be a name, with no "=".'), scalar).optional(),
    labels: z
      .record(
        text.refine(
          (key) => !isMark(key) && key !== VOLUMES_LABEL,
          "is a label that this package sets. Choose another.",
        ),
        scalar,
      )
      .optional(),
    workdir: absolutePath.optional(),
    hostname: z
      .string()
      .regex(/^[\w.-]{2,63}$/, 'must be 2 to 63 letters, digits, "_", "." or "-".')
      .optional(),
    restartPolicy: z
      .string()
      .regex(
        /^(no|always|unless-stopped|on-failure(:\d{1,9})?)$/,
        'must be "no", "on-failure", "on-failure:RETRIES", "always" or "unless-stopped".',
      )
      .optional(),
    interactive: z.boolean().optional(),
    tty: z.boolean().optional(),
    autoHeal: z.boolean().optional(),
    healthcheck: z
      .strictObject({
        command: text,
        intervalSeconds: z.int().positive().optional(),
        timeoutSeconds: z.int().positive().optional(),
        retries: z.int().positive().optional(),
      })
      .optional(),
    availabilityZone: text.optional(),
    hints: z.record(text, scalar).optional(),
    securityGroups: z.array(text).optional(),
    exposedPorts: z
      .array(
        z
          .union([z.number(), z.string()])
          .refine(isPort, 'must be a port from 1 to 65535, such as 80 or "53/udp".'),
      )
      .optional(),
    mounts: z.array(mount).optional(),
    networks: z.array(nicSchema).optional(),
  })
  .superRefine(({ securityGroups, exposedPorts, mounts }, context) => {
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

export type Inputs = z.infer<typeof schema>;
export type Mount = z.infer<typeof mount>;

export interface Address {
  addr: string;
  version: number;
  port: string;
  subnetId: string;
}

export interface Outputs {
  name: string;
  status: string;
  addresses: Record<string, Address[]>;
  ipAddress?: string;
  volumeIds: Record<string, string>;
  /** The id of each security group, volume and port that the inputs name, under "KIND NAME". */
  __ids: Record<string, string>;
  /** The networks that this resource attached, and so may detach. */
  __networks: string[];
  /** The nonce on the volumes that go with the container. */
  __volumeNonce?: string;
}
