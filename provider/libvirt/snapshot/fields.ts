/** One descriptor for each of a snapshot's inputs and outputs. `LibvirtDomainSnapshotArgs` documents them. */
import { z } from "zod";
import type { LibvirtDomainSnapshotArgs } from "../../../sdk/libvirt/domain-snapshot";
import { defineFields, type InputsOf, type OutputFields, schemaOf } from "../../lifecycle/fields";
import { hostFields } from "../host";
import { objectName } from "../names";

/** The SDK turns a `LibvirtDomain` into its id. */
type Args = Omit<LibvirtDomainSnapshotArgs, "domain"> & { domain: string };

const name = objectName
  .refine((text) => !text.startsWith("."), "must not start with a dot.")
  .refine((text) => !/^\d+$/.test(text), "must not be a number, which QEMU takes for another snapshot's id.");

export const fields = defineFields<Args>()({
  ...hostFields,
  name: { schema: name.optional(), change: "replace" },
  domain: {
    schema: z.string({ error: "must be a LibvirtDomain, or a VM's UUID or name." }).min(1),
    change: "replace",
  },
});

export const schema = schemaOf(fields);
export type Inputs = InputsOf<typeof fields>;

export interface Outputs {
  name: string;
  domainId: string;
  domainName: string;
  state: string;
  creationTime: string;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: [] },
  domainId: { from: ["domain"], stableUnless: [] },
  domainName: { from: ["domain"] },
  state: { stableUnless: [] },
  creationTime: { stableUnless: [] },
};
