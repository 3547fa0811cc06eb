/** The shapes of a container's inputs, and how Zun's answers are read back into them. */
import { posix } from "node:path";
import { z } from "zod";
import { splitShellWords } from "../formats/shell-words";
import { UNREADABLE } from "../openstack";
import type { Container } from "./api";

export const text = z.string().min(1);
export const scalar = z.union([z.string(), z.number(), z.boolean()]);
export const absolutePath = z.string().startsWith("/", 'must be an absolute path, such as "/data".');

export const commandLine = z.union([
  z
    .string()
    .refine(
      (command) => splitShellWords(command) !== undefined,
      "has a quote or a backslash that is left open. Close it, or give a list of words.",
    ),
  z.array(z.string()),
]);

export const mount = z
  .strictObject({
    mountPath: absolutePath.max(255),
    volumeId: text.optional(),
    volumeSizeGiB: z.int().positive().optional(),
    allowFormat: z.boolean().optional(),
  })
  .refine(
    ({ volumeId, volumeSizeGiB }) => (volumeId === undefined) !== (volumeSizeGiB === undefined),
    "needs exactly one of volumeId (a volume that exists) and volumeSizeGiB (a new one).",
  );

export const registry = z.union([
  text,
  z.strictObject({
    domain: z
      .string()
      .regex(
        /^[\w.-]+(:\d+)?(\/[\w.-]+)*$/,
        'must be a host with no "https://", such as "registry.example.org".',
      ),
    username: text,
    password: text,
  }),
]);

export const floatingIp = z
  .strictObject({ pool: text.optional(), address: z.ipv4("must be an IPv4 address.").optional() })
  .refine(
    ({ pool, address }) => (pool === undefined) !== (address === undefined),
    "needs exactly one of pool (for a new address) and address (one that the project has).",
  );

/** Zun parses the name after it has recorded the container, which a bad one leaves stuck in Creating. */
const IMAGE_PART = String.raw`[a-z\d]+(([._]|__|-+)[a-z\d]+)*`;
export const IMAGE = new RegExp(
  String.raw`^([A-Za-z\d.-]+(:\d+)?/)?${IMAGE_PART}(/${IMAGE_PART})*(:\w[\w.-]{0,127})?(@[\w+.-]+:[\dA-Fa-f]+)?$`,
);

/** The registry that an image's name starts with. */
export const hostIn = (image: string) => /^(localhost|[^/]*[.:][^/]*)\//.exec(image)?.[1];

export const plainPath = (path: string): string => posix.normalize(path).replace(/(.)\/$/, "$1");
export const plainPort = (port: number | string): string =>
  String(port).includes("/") ? String(port) : `${port}/tcp`;

export function isPort(port: number | string): boolean {
  const number = Number(/^([1-9]\d*)\/(tcp|udp)$/.exec(plainPort(port))?.[1]);
  return number <= 65535;
}

type CommandLine = z.infer<typeof commandLine>;

export const wordsOf = (command: CommandLine): string[] =>
  typeof command === "string" ? (splitShellWords(command) ?? []) : command;

/** Zun leaves out of its answer what policy does not let this user see. */
export const ifShown = <T>(value: T | undefined) => value ?? UNREADABLE;

/** Zun fills an empty one in from the image. */
export function readCommandLine(value: Container["command"], declared?: CommandLine) {
  return wordsOf(declared ?? []).length > 0 ? (value ?? undefined) : UNREADABLE;
}

export function readRestartPolicy(policy: Container["restart_policy"]) {
  const { Name: name = "no", MaximumRetryCount: retries } = policy ?? {};
  return Number(retries) > 0 ? (`on-failure:${Number(retries)}` as const) : name;
}

export function readHealthcheck(healthcheck: Container["healthcheck"]) {
  if (!healthcheck?.test) return undefined;
  const { test, interval, timeout, retries } = healthcheck;
  return {
    command: test,
    ...(interval && { intervalSeconds: interval }),
    ...(timeout && { timeoutSeconds: timeout }),
    ...(retries && { retries }),
  };
}

export type Mount = z.infer<typeof mount>;
