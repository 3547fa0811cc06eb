/** One descriptor for each of a snapshot's inputs and outputs. `HeatStackSnapshotArgs` documents them. */
import { z } from "zod";
import type { HeatStackSnapshotArgs } from "../../../sdk";
import { defineFields, type InputsOf, type OutputFields, schemaOf } from "../../lifecycle/fields";
import type { Wires } from "../../openstack";
import { contextFields } from "../fields";

/** The SDK turns a `HeatRemoteStack` into its id. */
type Args = Omit<HeatStackSnapshotArgs, "stack"> & { stack: string };

export const fields = defineFields<Args, Wires<Args>>()({
  ...contextFields,
  name: { schema: z.string().min(1).max(255).optional(), change: "replace", wire: "name" },
  stack: {
    schema: z.string({ error: "must be a HeatRemoteStack, or a stack's id or name." }).min(1),
    change: "replace",
  },
});

export const schema = schemaOf(fields);
export type Inputs = InputsOf<typeof fields>;

export interface Outputs {
  name: string;
  status: string;
  stackId: string;
  stackName: string;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: [] },
  status: {},
  stackId: { from: ["stack"], stableUnless: [] },
  stackName: { from: ["stack"], stableUnless: [] },
};
