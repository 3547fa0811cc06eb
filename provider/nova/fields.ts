/** What a NovaServer takes and gives. sdk/nova/server.ts documents each field. */
import ipaddr from "ipaddr.js";
import { z } from "zod";
import type { NovaServerArgs } from "../../sdk/nova/server";
import { withoutByteOrderMark } from "../formats/text";
import { toYaml } from "../formats/yaml-writer";
import { asSet, defineFields, type InputsOf, type OutputFields, schemaOf } from "../lifecycle/fields";
import { isMark } from "../lifecycle/marks";
import { UNKNOWN } from "../lifecycle/paths";
import { cloudFields, declaredPart, nicSchema, UNREADABLE, unreadable, type Wires } from "../openstack";
import { floatingIpSchema } from "../openstack/floating-ip";
import { guestText, userData } from "../seed/schema";
import { kindOf } from "../seed/text";
import type { NamesById } from "./names";

/** Nova's limit is on the base64 text. */
const MAX_USER_DATA_BYTES = Math.floor(65535 / 4) * 3;

export const base64 = (text: string): string => Buffer.from(text).toString("base64");

/** Text that is not for cloud-init goes untouched. */
function userDataText(given: string | Record<string, unknown>): string {
  if (typeof given !== "string") return `#cloud-config\n${toYaml(given)}`;
  return kindOf(given) === "unrecognized" ? given : withoutByteOrderMark(given);
}

function isDistinct(values: (string | undefined)[]): boolean {
  const known = values.filter((value) => value !== undefined && value !== UNKNOWN);
  return new Set(known).size === known.length;
}

const reference = z.string().min(1);
const references = z.array(reference).refine(isDistinct, "lists the same one twice. Remove one.");

const metadataKey = z
  .string()
  .regex(/^[\w:. -]{1,255}$/, "must be up to 255 letters, digits, spaces and the signs - _ : and dot.")
  .refine((key) => !/^\.\.?$/.test(key), "cannot be only dots, since Nova could not be asked to remove it.")
  .refine((key) => !isMark(key), "is a label that this package sets. Choose another key.");

const file = z.strictObject({
  path: z.string().startsWith("/", "must be an absolute path.").max(255),
  content: guestText,
});

/** An input that names other objects has no `wire`: references.ts finds their ids. */
export const fields = defineFields<NovaServerArgs, Wires<NovaServerArgs>>()({
  ...cloudFields,
  name: {
    schema: z
      .string()
      .max(255)
      .regex(/^(?!\s)\P{C}+(?<!\s)$/u, "must be printable text that neither starts nor ends with a space.")
      .optional(),
    change: "update",
    wire: "name",
  },
  image: { schema: reference.optional(), change: "replace" },
  flavor: { schema: reference.optional(), change: "update" },
  keyName: { schema: reference.optional(), change: "replace", wire: "key_name" },
  securityGroups: { schema: references.optional(), change: "update", meaning: asSet },
  availabilityZone: {
    schema: reference.optional(),
    change: "replace",
    wire: {
      name: "availability_zone",
      // Nova does not give back the host that an admin may add after a colon.
      read: (zone, declared) => (zone && !declared?.includes(":") ? (zone as string) : UNREADABLE),
    },
  },
  networks: {
    schema: z
      .array(nicSchema)
      .refine((nics) => isDistinct(nics.map((one) => one.port)), "lists the same port twice. Remove one.")
      .optional(),
    change: "update",
  },
  bootVolume: {
    schema: z.strictObject({ sizeGiB: z.int().min(1), type: reference.optional() }).optional(),
    change: "replace",
  },
  volumes: { schema: references.optional(), change: "update", meaning: asSet },
  floatingIp: { schema: floatingIpSchema.optional(), change: "update" },
  userData: {
    schema: userData
      .refine(
        (given) => Buffer.byteLength(userDataText(given)) <= MAX_USER_DATA_BYTES,
        `is over Nova's limit of ${MAX_USER_DATA_BYTES} bytes. Have the guest download the rest.`,
      )
      .optional(),
    change: "replace",
    meaning: userDataText,
    wire: { name: "user_data", send: (given) => base64(userDataText(given)), read: unreadable },
  },
  configDrive: {
    schema: z.boolean().optional(),
    change: "replace",
    // A drive that the cloud forces is not drift, which would replace the server.
    wire: { name: "config_drive", read: (drive, declared) => declared && Boolean(drive) },
  },
  files: {
    schema: z
      .array(file)
      .refine((files) => isDistinct(files.map((one) => one.path)), "lists the same path twice. Remove one.")
      .optional(),
    change: "replace",
    meaning: (files) => asSet(files.map(({ path, content }) => [path, content])),
    wire: {
      name: "personality",
      send: (files) => files.map(({ path, content }) => ({ path, contents: base64(content) })),
      read: unreadable,
    },
  },
  metadata: {
    schema: z.record(metadataKey, z.string().max(255)).optional(),
    change: "update",
    wire: {
      name: "metadata",
      read: (all, declared) => declaredPart(all as Record<string, string>, declared),
    },
  },
  adminPassword: {
    schema: z.string().min(1).optional(),
    change: "update",
    secret: true,
    wire: { name: "adminPass", read: unreadable },
  },
  // These three change nothing on the server, but `ipAddress` has to be chosen again.
  sshInterface: {
    schema: z.enum(["public", "private"]).optional(),
    change: "update",
    onlyAffectsOutputs: true,
  },
  ipVersion: { schema: z.literal([4, 6]).optional(), change: "update", onlyAffectsOutputs: true },
  ignoreCidrs: {
    schema: z
      .array(z.string().refine((cidr) => ipaddr.isValidCIDR(cidr), "must be a range such as 10.0.0.0/8."))
      .optional(),
    change: "update",
    onlyAffectsOutputs: true,
  },
  waitForMetadata: { schema: z.record(z.string(), z.string()).optional(), change: "state" },
  deleteOnFailure: { schema: z.boolean().optional(), change: "state" },
});

export const schema = schemaOf(fields)
  .refine(({ files, bootVolume }) => !files?.length || bootVolume?.type === undefined, {
    path: ["files"],
    message:
      "Nova dropped files (in microversion 2.57) before it gained bootVolume.type (2.67), so a server cannot " +
      "have both. Write the files from userData.",
  })
  .refine(
    ({ securityGroups, networks }) =>
      !securityGroups?.length || !networks?.length || networks.some((one) => one.port === undefined),
    {
      path: ["securityGroups"],
      message: "would have no effect, since a port that you bring keeps its own. Set them on the port.",
    },
  );

export type Inputs = InputsOf<typeof fields>;

export interface Outputs {
  name: string;
  status: string;
  imageId?: string;
  flavorId: string;
  ipAddress?: string;
  publicIps: string[];
  privateIps: string[];
  floatingIpAddress?: string;
  adminPassword?: string;
  connection?: { host: string; port: number; machineId: string };
  __aliases: NamesById;
  /** The floating IP that `floatingIp` stands for, kept even while it is detached. */
  __floatingIpId?: string;
  /** What Nova deletes along with the server. */
  __storage: { rootDisk: boolean; volumeIds: string[] };
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: ["name"] },
  status: {},
  imageId: { from: ["image"], stableUnless: [] },
  flavorId: { from: ["flavor"], stableUnless: ["flavor"] },
  ipAddress: {
    from: ["networks", "floatingIp"],
    stableUnless: ["networks", "floatingIp", "sshInterface", "ipVersion", "ignoreCidrs"],
  },
  publicIps: { from: ["networks", "floatingIp"], stableUnless: ["networks", "floatingIp", "ignoreCidrs"] },
  privateIps: { from: ["networks"], stableUnless: ["networks", "ignoreCidrs"] },
  floatingIpAddress: { from: ["floatingIp"], stableUnless: ["networks", "floatingIp"] },
  adminPassword: { secret: true, stableUnless: ["adminPassword"] },
  connection: {
    from: ["networks", "floatingIp"],
    stableUnless: ["networks", "floatingIp", "sshInterface", "ipVersion", "ignoreCidrs"],
  },
  __aliases: { from: ["image", "flavor", "networks", "securityGroups", "volumes", "floatingIp"] },
  __floatingIpId: {},
  __storage: {},
};
