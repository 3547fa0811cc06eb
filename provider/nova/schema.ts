/** What a NovaServer takes and gives. The fields are described in sdk/nova/server.ts. */
import ipaddr from "ipaddr.js";
import { z } from "zod";
import { isMark } from "../lifecycle/marks";
import { UNKNOWN } from "../lifecycle/paths";
import { cloudShape, nicSchema } from "../openstack";
import { floatingIpSchema } from "../openstack/floating-ip";
import { guestText, userData } from "../seed/schema";
import { withoutByteOrderMark } from "../formats/text";
import { kindOf } from "../seed/text";
import { toYaml } from "../formats/yaml-writer";
import type { Aliases } from "./aliases";

/** Nova's limit is on the base64 text. */
const MOST_USER_DATA_BYTES = Math.floor(65535 / 4) * 3;

/** Text that is not for cloud-init goes untouched. */
export function userDataText(given: string | Record<string, unknown>): string {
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

export const schema = z
  .strictObject({
    ...cloudShape,
    name: z
      .string()
      .max(255)
      .regex(/^(?!\s)\P{C}+(?<!\s)$/u, "must be printable text that neither starts nor ends with a space.")
      .optional(),
    image: reference.optional(),
    flavor: reference.optional(),
    keyName: reference.optional(),
    securityGroups: references.optional(),
    availabilityZone: reference.optional(),
    networks: z
      .array(nicSchema)
      .refine((nics) => isDistinct(nics.map((one) => one.port)), "lists the same port twice. Remove one.")
      .optional(),
    bootVolume: z.strictObject({ sizeGiB: z.int().min(1), type: reference.optional() }).optional(),
    volumes: references.optional(),
    floatingIp: floatingIpSchema.optional(),
    userData: userData
      .refine(
        (given) => Buffer.byteLength(userDataText(given)) <= MOST_USER_DATA_BYTES,
        `is over Nova's limit of ${MOST_USER_DATA_BYTES} bytes. Have the guest download the rest.`,
      )
      .optional(),
    configDrive: z.boolean().optional(),
    files: z
      .array(file)
      .refine((files) => isDistinct(files.map((one) => one.path)), "lists the same path twice. Remove one.")
      .optional(),
    metadata: z.record(metadataKey, z.string().max(255)).optional(),
    adminPassword: z.string().min(1).optional(),
    sshInterface: z.enum(["public", "private"]).optional(),
    ipVersion: z.literal([4, 6]).optional(),
    ignoreCidrs: z
      .array(z.string().refine((cidr) => ipaddr.isValidCIDR(cidr), "must be a range such as 10.0.0.0/8."))
      .optional(),
    waitForMetadata: z.record(z.string(), z.string()).optional(),
    deleteOnFailure: z.boolean().optional(),
  })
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

export type Inputs = z.infer<typeof schema>;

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
  __aliases: Aliases;
  /** The floating IP that `floatingIp` stands for, remembered even while it is detached. */
  __floatingIpId?: string;
  /** What Nova deletes along with the server. */
  __storage: { rootDisk: boolean; volumeIds: string[] };
}
