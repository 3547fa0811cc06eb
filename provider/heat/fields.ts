/** One descriptor for each of a stack's inputs and outputs. `HeatRemoteStackArgs` documents them. */
import { z } from "zod";
import type { HeatPlacementArgs, HeatRemoteStackArgs } from "../../sdk";
import { asSet, defineFields, type InputsOf, type OutputFields, schemaOf } from "../lifecycle/fields";
import { isMark } from "../lifecycle/marks";
import { cloudFields, unreadable, type Wires } from "../openstack";
import { type Digests, isSameFiles } from "./content/files";
import { asYaml, isSameJson } from "./content/json";
import { withoutNulls } from "./content/parameters";
import { SECRET_REFERENCE } from "./credential";
import { outputsAfterUpdate } from "./stable-outputs";

const text = z.string().min(1).optional();
const flag = z.boolean().optional();

/** How to reach a stack. A snapshot has these too. */
export const contextFields = defineFields<HeatPlacementArgs>()({
  ...cloudFields,
  context: {
    schema: z
      .strictObject({
        regionName: text,
        credentialSecretId: z
          .string()
          .regex(SECRET_REFERENCE, "must be a Barbican secret's id, or its full reference.")
          .optional(),
        caCert: text,
        insecure: flag,
      })
      .optional(),
    change: "connection",
  },
});

export type ContextInputs = InputsOf<typeof contextFields>;

/** What the SDK makes of these arguments, by reading every file and merging the environments. */
interface Collected {
  /** JSON text, like `environment`, so that Heat reads each number as it was written. */
  template?: string;
  environment?: string;
  /** Never sent, like `environmentFiles`. They are declared so that a misspelled name gets a suggestion. */
  templateFile?: undefined;
  environmentFiles?: undefined;
  /** Why the SDK could not collect the files. It fails the check, as any bad input does. */
  __problem?: { field: string; problem: string };
  /** The secrets inside `template` and `environment`, which Heat may quote one at a time. */
  __secrets?: unknown[];
}

type Args = Omit<HeatRemoteStackArgs, keyof Collected> & Collected;

const tag = z
  .string()
  .min(1)
  .max(80)
  .refine((text) => !text.includes(","), "must not hold a comma. Make it two tags.")
  .refine((text) => !isMark(text), "is a tag that this package sets itself. Choose another.");

export const fields = defineFields<Args, Wires<Args>>()({
  ...contextFields,
  name: {
    schema: z
      .string()
      .max(255)
      .regex(
        /^[A-Za-z][\w.-]*$/,
        'must start with a letter, and hold only letters, digits, "_", "-" and ".".',
      )
      .optional(),
    change: "replace",
    wire: "stack_name",
  },
  template: {
    schema: z.string().optional(),
    change: "update",
    same: isSameJson,
    wire: { name: "template", read: unreadable },
  },
  environment: {
    schema: z.string().optional(),
    default: "{}",
    change: "update",
    same: isSameJson,
    wire: { name: "environment", send: asYaml, read: unreadable },
  },
  templateFile: { schema: z.undefined().optional(), change: "update" },
  environmentFiles: { schema: z.undefined().optional(), change: "update" },
  files: {
    schema: z.record(z.string(), z.string()).optional(),
    default: {},
    change: "update",
    same: isSameFiles,
    wire: { name: "files", read: unreadable },
  },
  parameters: {
    schema: z.record(z.string(), z.unknown()).optional(),
    default: {},
    change: "update",
    wire: { name: "parameters", send: withoutNulls, read: unreadable },
  },
  tags: {
    schema: z.array(tag).optional(),
    default: [],
    change: "update",
    meaning: asSet,
    wire: {
      name: "tags",
      send: (tags) => [...new Set(tags)].join(",") || undefined,
      read: (tags: string[] = [], declared) => declared?.filter((one) => tags.includes(one)),
    },
  },
  timeoutMinutes: { schema: z.int().min(1).optional(), default: 60, change: "update", wire: "timeout_mins" },
  disableRollback: { schema: flag, default: true, change: "update", wire: "disable_rollback" },
  suspended: { schema: flag, default: false, change: "update" },
  checkOnRefresh: { schema: flag, change: "state" },
  onCheckFailed: { schema: z.enum(["update", "replace"]).optional(), change: "state" },
  alwaysUpdate: { schema: flag, change: "state" },
  converge: { schema: flag, change: "update", serviceDefault: false },
  onUnfinishedUpdate: { schema: z.enum(["wait", "cancel", "rollback"]).optional(), change: "state" },
  onDelete: { schema: z.enum(["delete", "abandon"]).optional(), change: "state" },
  restoreSnapshotId: { schema: text, change: "update" },
  __problem: {
    schema: z.strictObject({ field: z.string(), problem: z.string() }).optional(),
    change: "state",
  },
  __secrets: { schema: z.array(z.unknown()).optional(), change: "state" },
});

export const schema = schemaOf(fields);
export type Inputs = InputsOf<typeof fields>;

/** What defines the stack's resources. It has calls of its own, and content/drift.ts reads it back. */
export const CONTENT_FIELDS = ["template", "environment", "files", "parameters"] as const;
export type Content = Pick<Inputs, (typeof CONTENT_FIELDS)[number]>;
export const isContent = (field: string): boolean => CONTENT_FIELDS.some((one) => one === field);

export interface Outputs {
  stackName: string;
  status: string;
  outputs: Record<string, unknown>;
  __hasHidden: boolean;
  /** The snapshot that was restored, and digests of the stack as that left it. */
  __restored?: { snapshotId: string; digests?: Digests };
  /** An update was sent and did not succeed, so Heat may have values that state does not. */
  __unfinished?: true;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  stackName: { from: ["name"], stableUnless: [] },
  status: {},
  outputs: {
    from: [...CONTENT_FIELDS],
    secret: ({ __hasHidden }) => Boolean(__hasHidden),
    afterUpdate: outputsAfterUpdate,
  },
  __hasHidden: {},
  __restored: { from: [...CONTENT_FIELDS] },
  __unfinished: {},
};
