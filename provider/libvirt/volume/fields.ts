/** No input has a `wire`: a volume's XML is written in storage/volumes.ts, as for a VM's disks. */
import { z } from "zod";
import type { LibvirtVolumeArgs } from "../../../sdk/libvirt/volume";
import {
  defineFields,
  type InputsOf,
  type OutputFields,
  schemaOf,
  type WithDefaults,
} from "../../lifecycle/fields";
import { hostFields } from "../host";
import { objectName } from "../names";
import { bytesOfGiB, isSamePool } from "../storage";
import { isXmlText } from "../xml";

const name = objectName.refine(
  (text) => !text.startsWith("pulumi-base-"),
  'must not start with "pulumi-base-", which marks shared images.',
);
const pool = z.string().min(1).refine(isXmlText, "must hold no control character.");
const MAX_SIZE_GIB = 2 ** 20;

export const fields = defineFields<LibvirtVolumeArgs>()({
  ...hostFields,
  name: { schema: name.optional(), change: "replace" },
  pool: { schema: pool.optional(), change: "replace", default: "default", same: isSamePool },
  sizeGiB: { schema: z.number().positive().max(MAX_SIZE_GIB), change: "update", meaning: bytesOfGiB },
  format: { schema: z.enum(["qcow2", "raw"]).optional(), change: "replace", default: "qcow2" },
});

export const schema = schemaOf(fields);

export type Inputs = InputsOf<typeof fields>;
export type InputsWithDefaults = WithDefaults<typeof fields>;

export interface Outputs {
  name: string;
  pool: string;
  path: string;
  format: string;
  sizeBytes: number;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: [] },
  pool: { stableUnless: [] },
  path: { from: ["name", "pool"], stableUnless: [] },
  format: { stableUnless: [] },
  sizeBytes: { from: ["sizeGiB"], stableUnless: ["sizeGiB"] },
};
