/** What a program says about an image, and what it gets back. */
import { z } from "zod";
import { checksumField, locationField } from "../images";
import { isMark } from "../lifecycle/marks";
import { type CloudInputs, cloudShape } from "../openstack";

const METHODS = ["auto", "web-download", "glance-direct", "task", "upload"] as const;
const VISIBILITIES = ["public", "private", "shared", "community"] as const;

export type Method = (typeof METHODS)[number];
export type Visibility = (typeof VISIBILITIES)[number];

export interface Inputs extends CloudInputs {
  name?: string;
  location?: string;
  checksum?: string;
  method?: Method;
  diskFormat?: string;
  containerFormat?: string;
  importFromFormat?: string;
  visibility?: Visibility;
  protected?: boolean;
  tags?: string[];
  properties?: Record<string, string | number | boolean>;
  minDiskGiB?: number;
  minRamMiB?: number;
  stores?: string[];
}

export type Sourced = Inputs & { location: string };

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

/** Glance keeps its own fields and the properties in one object. */
const OWN_FIELDS = new Set(
  (
    "checksum container_format created_at deleted deleted_at direct_url disk_format extra_properties file id " +
    "image_id location locations min_disk min_ram name os_hash_algo os_hash_value os_hidden owner protected " +
    "schema self size status stores tags updated_at virtual_size visibility"
  ).split(" "),
);

const isStorable = (value: unknown) => !/[\u{10000}-\u{10ffff}]/u.test(String(value));
const UNSTORABLE = "has an emoji or another character beyond U+FFFF, which Glance does not store. Remove it.";

const word = z.string().min(1).max(255).refine(isStorable, UNSTORABLE);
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
      if (OWN_FIELDS.has(key) || key.startsWith("os_glance") || isMark(key)) {
        refuse("is a reserved name. Use the input that sets it, or choose another name");
      } else if (key === "" || key.length > 255 || key !== key.trim()) {
        refuse("must be a name of 1 to 255 characters, with no space at either end");
      } else if (!isStorable(key) || !isStorable(value)) refuse(UNSTORABLE);
    }
  });

export const schema = z.strictObject({
  ...cloudShape,
  name: word.optional(),
  location: locationField.optional(),
  checksum: checksumField.optional(),
  method: z.enum(METHODS).optional(),
  diskFormat: word.optional(),
  containerFormat: word.optional(),
  importFromFormat: word.optional(),
  visibility: z.enum(VISIBILITIES).optional(),
  protected: z.boolean().optional(),
  tags: z.array(word).optional(),
  properties: properties.optional(),
  minDiskGiB: count.optional(),
  minRamMiB: count.optional(),
  stores: z.array(word).optional(),
});
