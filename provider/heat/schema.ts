/** A stack's inputs as the provider gets them: the SDK has read every file and merged the environments. */
import { z } from "zod";
import { isMark } from "../lifecycle/marks";
import { placementShape, type Placement } from "./connector";

export type Parameters = Record<string, unknown>;

/** All that makes up a stack's definition. */
export interface Content {
  /** JSON. */
  template?: string;
  /** JSON. */
  environment?: string;
  files?: Record<string, string>;
  parameters?: Parameters;
}

export const CONTENT_FIELDS = ["template", "environment", "files", "parameters"] as const;

export interface StackInputs extends Placement, Content {
  name?: string;
  tags?: string[];
  timeoutMinutes?: number;
  disableRollback?: boolean;
  suspended?: boolean;
  checkOnRefresh?: boolean;
  onCheckFailed?: "update" | "replace";
  alwaysUpdate?: boolean;
  restoreSnapshotId?: string;
  /** Why the SDK could not collect the content. It fails the check, as any bad input does. */
  __problem?: { field: string; problem: string };
  /** The secrets inside `template` and `environment`, which Heat may quote one at a time. */
  __secrets?: unknown[];
}

export interface Digests {
  template: string;
  environment: string;
}

export interface Restored {
  snapshotId: string;
  /** Of the stack as the restore left it. */
  digests?: Digests;
}

export interface StackOutputs {
  stackName: string;
  status: string;
  outputs: Record<string, unknown>;
  __hasHidden: boolean;
  __restored?: Restored;
  /** An update was sent and did not succeed, so Heat may hold values that state does not. */
  __unfinished?: true;
}

const stackName = z
  .string()
  .max(255)
  .regex(/^[A-Za-z][\w.-]*$/, 'must start with a letter, and hold only letters, digits, "_", "-" and ".".');

const tag = z
  .string()
  .min(1)
  .max(80)
  .refine((text) => !text.includes(","), "must not hold a comma. Make it two tags.")
  .refine((text) => !isMark(text), "is a tag that this package sets itself. Choose another.");

export const schema = z.strictObject({
  ...placementShape,
  name: stackName.optional(),
  template: z.string().optional(),
  environment: z.string().optional(),
  // The SDK never sends these two. They are here to be suggested for a misspelled name.
  templateFile: z.undefined().optional(),
  environmentFiles: z.undefined().optional(),
  files: z.record(z.string(), z.string()).optional(),
  parameters: z.record(z.string(), z.unknown()).optional(),
  tags: z.array(tag).optional(),
  timeoutMinutes: z.int().min(1).optional(),
  disableRollback: z.boolean().optional(),
  suspended: z.boolean().optional(),
  checkOnRefresh: z.boolean().optional(),
  onCheckFailed: z.enum(["update", "replace"]).optional(),
  alwaysUpdate: z.boolean().optional(),
  restoreSnapshotId: z.string().min(1).optional(),
  __problem: z.strictObject({ field: z.string(), problem: z.string() }).optional(),
  __secrets: z.array(z.unknown()).optional(),
});

export function autoName(logicalName: string, suffix: string): string {
  const allowed = logicalName.replace(/[^\w.-]+/g, "-").replace(/^(?![A-Za-z])/, "stack-");
  return `${allowed.slice(0, 100)}-${suffix}`;
}
