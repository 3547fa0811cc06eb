/** One descriptor for each of an image's inputs and outputs. `GlanceImportedImageArgs` documents them. */
import { z } from "zod";
import type { GlanceImportedImageArgs } from "../../sdk/glance/imported-image";
import { checksumField, locationField, signatureField, urlCredentials } from "../images";
import { parseDigest } from "../images/checksum";
import { asSet, defineFields, type InputsOf, type OutputFields, schemaOf } from "../lifecycle/fields";
import { isMark } from "../lifecycle/marks";
import { childrenOf, type Path, UNKNOWN } from "../lifecycle/paths";
import { asText, cloudFields, isUuid, UNREADABLE, type Wires } from "../openstack";
import { isSeriesLabel } from "./series/labels";

const METHODS = ["auto", "web-download", "glance-direct", "task", "upload"] as const;
const VISIBILITIES = ["public", "private", "shared", "community"] as const;

export type Method = (typeof METHODS)[number];
export type Visibility = (typeof VISIBILITIES)[number];

/** Glance keeps its own fields and the properties in one object. These are the inputs that set them. */
const INPUT_BY_OWN_FIELD = new Map(
  Object.entries({
    checksum: "checksum",
    container_format: "containerFormat",
    disk_format: "diskFormat",
    id: "imageId",
    image_id: "imageId",
    location: "location",
    min_disk: "minDiskGiB",
    min_ram: "minRamMiB",
    name: "name",
    os_hidden: "hidden",
    owner: "owner",
    protected: "protected",
    status: "deactivated",
    stores: "stores",
    tags: "tags",
    visibility: "visibility",
  }),
);
const READ_ONLY_FIELDS = (
  "created_at deleted deleted_at direct_url extra_properties file locations os_hash_algo os_hash_value schema " +
  "self size updated_at virtual_size"
).split(" ");

/** What to do in place of setting a property that is not the program's to set. */
function adviceOnReserved(key: string): string | undefined {
  const input = INPUT_BY_OWN_FIELD.get(key);
  if (input) return `Set the input ${input} instead`;
  if (READ_ONLY_FIELDS.includes(key) || key.startsWith("os_glance"))
    return "Only Glance sets it: take it out";
  return isMark(key) || isSeriesLabel(key) ? "This package sets it: take it out" : undefined;
}

export const isReservedProperty = (key: string): boolean => adviceOnReserved(key) !== undefined;

const isStorable = (value: unknown) => !/[\u{10000}-\u{10ffff}]/u.test(String(value));
const UNSTORABLE = "has an emoji or another character beyond U+FFFF, which Glance does not store. Remove it.";

const text = z.string().min(1).max(255).refine(isStorable, UNSTORABLE);
const count = z
  .number()
  .int()
  .min(0)
  .max(2 ** 31 - 1);

const properties = z
  .record(z.string(), z.union([z.string(), z.number(), z.boolean()]))
  .superRefine((map, context) => {
    for (const [key, value] of Object.entries(map)) {
      const refuse = (message: string) => context.addIssue({ code: "custom", path: [key], message });
      if (isReservedProperty(key)) {
        refuse(`is a reserved name. ${adviceOnReserved(key)}`);
      } else if (key === "" || key.length > 255 || key !== key.trim()) {
        refuse("must be a name of 1 to 255 characters, with no space at either end");
      } else if (!isStorable(key) || !isStorable(value)) refuse(UNSTORABLE);
    }
  });

const format = text.optional();

// Glance would store a name, and no project would ever match it.
const projectId = text.regex(
  /^([0-9a-f-]{32,}|\d+)$/,
  "must be a project's id, not its name. `openstack token issue` shows it",
);

const member = z.union([
  projectId,
  z.strictObject({ projectId, accept: z.boolean().optional(), cloud: cloudFields.cloud.schema }),
]);

/** A member in its long form. */
export function memberOf(given: z.input<typeof member>) {
  const {
    projectId,
    cloud,
    accept = cloud !== undefined,
  } = typeof given === "string" ? { projectId: given } : given;
  return { projectId, cloud, accept };
}

function memberCredentials(members: unknown): Path[] {
  const { secret } = cloudFields.cloud;
  const paths = typeof secret === "function" ? secret(UNKNOWN) : [[]];
  return childrenOf(members).flatMap(([index]) => paths.map((path) => [index, "cloud", ...path]));
}

export const fields = defineFields<GlanceImportedImageArgs, Wires<GlanceImportedImageArgs>>()({
  ...cloudFields,
  name: {
    schema: text.optional(),
    change: "update",
    wire: { name: "name", read: (name?: string) => name ?? "" },
  },
  imageId: {
    schema: z.string().refine(isUuid, "must be a UUID, with its hyphens").optional(),
    change: "replace",
    meaning: (id) => id.toLowerCase(),
    wire: { name: "id", send: (id) => id.toLowerCase() },
  },
  location: { schema: locationField.optional(), change: "replace", secret: urlCredentials },
  checksum: {
    schema: checksumField.optional(),
    change: "replace",
    meaning: (checksum) => parseDigest(checksum)?.hex ?? checksum,
    secret: urlCredentials,
  },
  checksumSignature: { schema: signatureField.optional(), change: "state", secret: urlCredentials },
  track: { schema: z.boolean().optional(), change: "state" },
  keep: { schema: count.optional(), change: "update" },
  method: { schema: z.enum(METHODS).optional(), change: "state", default: "auto" },
  diskFormat: { schema: format, change: "replace", wire: "disk_format" },
  containerFormat: { schema: format, change: "replace", wire: "container_format" },
  importFromFormat: { schema: format, change: "replace" },
  visibility: {
    schema: z.enum(VISIBILITIES).optional(),
    change: "update",
    serviceDefault: "shared",
    wire: "visibility",
  },
  protected: { schema: z.boolean().optional(), change: "update", default: false, wire: "protected" },
  hidden: { schema: z.boolean().optional(), change: "update", serviceDefault: false, wire: "os_hidden" },
  deactivated: {
    schema: z.boolean().optional(),
    change: "update",
    serviceDefault: false,
  },
  owner: { schema: projectId.optional(), change: "update", wire: "owner" },
  members: {
    schema: z.array(member).optional(),
    change: "update",
    meaning: (members) => asSet(members.map(memberOf).map(({ projectId, accept }) => [projectId, accept])),
    secret: memberCredentials,
  },
  tags: {
    schema: z.array(text).optional(),
    change: "update",
    meaning: asSet,
    wire: {
      name: "tags",
      send: (tags) => [...new Set(tags)],
      read: (tags: string[], declared) => declared?.filter((tag) => tags.includes(tag)),
    },
  },
  properties: { schema: properties.optional(), change: "update", meaning: asText },
  minDiskGiB: { schema: count.optional(), change: "update", default: 0, wire: "min_disk" },
  minRamMiB: { schema: count.optional(), change: "update", default: 0, wire: "min_ram" },
  stores: {
    schema: z.array(text).optional(),
    change: "update",
    meaning: asSet,
    wire: {
      name: "stores",
      // They are named in the call that brings the data, not in the one that makes the image.
      send: () => undefined,
      read: (stores: string | undefined, declared) =>
        stores === undefined ? UNREADABLE : declared?.filter((store) => stores.split(",").includes(store)),
    },
  },
});

export const schema = schemaOf(fields);

export type Inputs = InputsOf<typeof fields>;
export type InputsWithLocation = Inputs & { location: string };

export interface Outputs {
  name: string;
  owner?: string;
  status: string;
  sizeBytes?: number;
  virtualSizeBytes?: number;
  md5?: string;
  hash?: string;
  hashAlgorithm?: string;
  diskFormat?: string;
  containerFormat?: string;
  visibility: string;
  protected: boolean;
  importMethod?: Exclude<Method, "auto">;
  taskId?: string;
  /** Set once the data is known to be whole and right. */
  __verified?: true;
  /** The format that was sent, which a cloud may have converted. */
  __sentFormat?: string;
  /** The SHA-256 of the local file that was sent. */
  __fileSha256?: string;
  /** What the checksum file said when the image was made. */
  __listedDigest?: string;
  /** What this image shares with those that it replaced and that will replace it. */
  __series?: string;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: ["name"] },
  owner: { stableUnless: ["owner"] },
  status: {},
  sizeBytes: { stableUnless: [] },
  virtualSizeBytes: { stableUnless: [] },
  md5: { from: ["checksum"], stableUnless: [] },
  hash: { from: ["checksum"], stableUnless: [] },
  hashAlgorithm: { stableUnless: [] },
  diskFormat: { stableUnless: [] },
  containerFormat: { stableUnless: [] },
  visibility: { stableUnless: ["visibility"] },
  protected: { stableUnless: ["protected"] },
  importMethod: { stableUnless: [] },
  taskId: { stableUnless: [] },
  __verified: {},
  __sentFormat: { from: ["diskFormat", "importFromFormat"] },
  __fileSha256: { from: ["checksum"] },
  __listedDigest: { from: ["checksum"] },
  __series: {},
};
