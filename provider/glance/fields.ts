/** One descriptor for each of an image's inputs and outputs. `GlanceImportedImageArgs` documents them. */
import { z } from "zod";
import type { GlanceImportedImageArgs } from "../../sdk/glance/imported-image";
import { checksumField, locationField, urlCredentials } from "../images";
import { parseDigest } from "../images/checksum";
import { asSet, defineFields, type InputsOf, type OutputFields, schemaOf } from "../lifecycle/fields";
import { isMark } from "../lifecycle/marks";
import { asText, cloudFields, UNREADABLE, type Wires } from "../openstack";

const METHODS = ["auto", "web-download", "glance-direct", "task", "upload"] as const;
const VISIBILITIES = ["public", "private", "shared", "community"] as const;

export type Method = (typeof METHODS)[number];
export type Visibility = (typeof VISIBILITIES)[number];

/** Glance keeps its own fields and the properties in one object. */
const OWN_FIELDS = new Set(
  (
    "checksum container_format created_at deleted deleted_at direct_url disk_format extra_properties file id " +
    "image_id location locations min_disk min_ram name os_hash_algo os_hash_value os_hidden owner protected " +
    "schema self size status stores tags updated_at virtual_size visibility"
  ).split(" "),
);

export const isReservedProperty = (key: string): boolean =>
  OWN_FIELDS.has(key) || key.startsWith("os_glance") || isMark(key);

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
        refuse("is a reserved name. Use the input that sets it, or choose another name");
      } else if (key === "" || key.length > 255 || key !== key.trim()) {
        refuse("must be a name of 1 to 255 characters, with no space at either end");
      } else if (!isStorable(key) || !isStorable(value)) refuse(UNSTORABLE);
    }
  });

const format = text.optional();

export const fields = defineFields<GlanceImportedImageArgs, Wires<GlanceImportedImageArgs>>()({
  ...cloudFields,
  name: {
    schema: text.optional(),
    change: "update",
    wire: { name: "name", read: (name?: string) => name ?? "" },
  },
  location: { schema: locationField.optional(), change: "replace", secret: urlCredentials },
  checksum: {
    schema: checksumField.optional(),
    change: "replace",
    meaning: (checksum) => parseDigest(checksum)?.hex ?? checksum,
    secret: urlCredentials,
  },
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
    change: "replace",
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
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: ["name"] },
  owner: { stableUnless: [] },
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
};
