/** Checks a Bootstrap's arguments, since it has no provider of its own to do that. */
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { problemsWith } from "../../provider/lifecycle/problems";
import { guestText, saltMinion } from "../../provider/seed/schema";

const shellText = guestText.refine((text) => !text.includes("\0"), "cannot hold a NUL character.");
const variable = z.string().regex(/^[A-Za-z_]\w*$/, "is not a variable's name. Use letters, digits and _.");

export const loginSchema = z.strictObject({
  user: z.string().min(1).optional(),
  privateKey: z
    .string()
    .regex(/PRIVATE KEY-----/, "must be the text of a private key, not a path or a public key.")
    .optional(),
  privateKeyPassword: z.string().optional(),
  password: z
    .string()
    .regex(/^[^\n\0]*$/, "must be one line.")
    .optional(),
  hostKey: z.string().optional(),
});

const work = z.strictObject({
  script: shellText.optional(),
  environment: z.record(variable, shellText).optional(),
  saltMinion: saltMinion.optional(),
  waitForCloudInit: z.boolean().optional(),
  timeoutMinutes: z.number().positive().optional(),
});

export type Work = z.infer<typeof work>;

/** A misspelt input ends up here, so this knows the names of the other parts too, to suggest them. */
export const workSchema = work.extend({
  ...loginSchema.shape,
  connection: z.undefined().optional(),
  triggers: z.undefined().optional(),
});

const NO_ADDRESS = 'is missing, since the machine has no address. For a VM, set waitFor: "address".';

export const connectionSchema = z.object({
  connection: z.object(
    {
      host: z.string(NO_ADDRESS).min(1, NO_ADDRESS),
      port: z.int().min(1).max(65535).optional(),
      user: z.string().optional(),
      machineId: z.string().optional(),
    },
    NO_ADDRESS,
  ),
});

/** The values once they are known. A bad one stops the program, with a message that quotes no value. */
export function checked<T>(
  resource: pulumi.Resource,
  schema: z.ZodType<T>,
  values: object,
): pulumi.Output<T> {
  return pulumi.output(values).apply((known) => {
    const problems = problemsWith(schema, known);
    if (problems.length > 0) throw new pulumi.ResourceError(problems.join("\n"), resource, true);
    return known as T;
  });
}
