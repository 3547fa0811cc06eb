/** No input has a `wire`: what `path` and `source` mean in the XML depends on `type`. See xml.ts. */
import { posix } from "node:path";
import { z } from "zod";
import type { LibvirtPoolArgs } from "../../../sdk/libvirt/pool";
import {
  defineFields,
  type InputsOf,
  type OutputFields,
  schemaOf,
  type WithDefaults,
} from "../../lifecycle/fields";
import { hostFields } from "../host";
import { objectName } from "../names";
import { xdr } from "../rpc";
import { isXmlText } from "../xml";

export const normalize = (path: string): string => posix.resolve("/", path);

/** A name, an address or an IPv6 address in brackets, and a port. */
export const HOST_AND_PORT = /^(?:(\w[\w.-]*)|\[([\da-f:.]+)\])(?::([1-9]\d{0,4}))?$/i;

/** libvirt hands it to LVM's and ZFS's commands, which would read a leading dash as an option. */
export const SOURCE_NAME = /^[\w.+][\w.+:/-]*$/;

const absolutePath = z
  .string()
  .refine(
    (path) => path.startsWith("/") && isXmlText(path) && !/\p{Cc}/u.test(path),
    "must be an absolute path, with no control character.",
  );

const source = z.strictObject({
  name: z
    .string()
    .regex(SOURCE_NAME, "must hold only letters, digits and _ . + : / -, and not start with -.")
    .optional(),
  devices: z.array(absolutePath).optional(),
  host: z
    .string()
    .regex(/^\w[\w.-]*$/, "must be a host's name or IPv4 address. The exported folder goes in source.dir.")
    .optional(),
  dir: absolutePath.optional(),
  hosts: z
    .array(z.string().regex(HOST_AND_PORT, "must be like mon1, 10.0.0.2:6789 or [fd00::2]:6789."))
    .min(1)
    .optional(),
  username: z
    .string()
    .regex(/^(?!client\.)[\w.@-]+$/, 'must be a Ceph user without "client.", such as libvirt.')
    .optional(),
  key: z
    .string()
    .regex(/^\s*[A-Za-z\d+/]{38}==\s*$/, "must be a Ceph key, as `ceph auth get-key client.USER` prints it.")
    .optional(),
  secretUuid: z.string().refine(xdr.isUuid, "must be a UUID, as `virsh secret-list` shows it.").optional(),
});

export type Source = z.infer<typeof source>;

/** As libvirt gives it back. */
export function normalizeSource({
  name,
  devices,
  host,
  dir,
  hosts,
  username,
  key,
  secretUuid,
}: Source): Source {
  return {
    name,
    devices: devices?.length ? devices : undefined,
    host,
    dir: dir && normalize(dir),
    hosts,
    username,
    key: key?.trim(),
    secretUuid: secretUuid?.toLowerCase(),
  };
}

export const fields = defineFields<LibvirtPoolArgs>()({
  ...hostFields,
  name: { schema: objectName.optional(), change: "replace" },
  type: {
    schema: z.enum(["dir", "logical", "netfs", "zfs", "rbd"]).optional(),
    change: "replace",
    default: "dir",
  },
  path: { schema: absolutePath.optional(), change: "replace", meaning: normalize },
  // Only the monitors and the key change in place: see diff.ts.
  source: { schema: source.optional(), change: "update", meaning: normalizeSource, secret: () => [["key"]] },
  autostart: { schema: z.boolean().optional(), change: "update", default: true },
});

export const schema = schemaOf(fields);

export type Inputs = InputsOf<typeof fields>;
export type InputsWithDefaults = WithDefaults<typeof fields>;

export interface Outputs {
  name: string;
  type: string;
  path: string | undefined;
  secretUuid: string | undefined;
  /** All of the pool's source, whatever the program declares. */
  __source: Source;
  /**
   * Whether its folder, volume group or zpool is of our making. Absent until a create has found out, and `begun`
   * from the request to make it until the pool has started.
   */
  __madeStorage: boolean | "begun" | undefined;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: [] },
  type: { stableUnless: [] },
  path: { from: ["name"], stableUnless: [] },
  secretUuid: { stableUnless: [] },
  __source: { from: ["name", "source"] },
  __madeStorage: {},
};
