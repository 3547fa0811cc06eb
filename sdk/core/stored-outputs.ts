/** What the stack's state holds, for the program itself to read. */
import * as pulumi from "@pulumi/pulumi";
import { getMonitor } from "@pulumi/pulumi/runtime/settings";
import type { Properties } from "../../provider/lifecycle/meta";
import { isUnknown } from "./pulumi-internals";
import { withoutSecretMarks } from "./secrets";

/** By URN. Secrets are in clear, so nothing from here may go into an output unmarked. */
export type Stored = Record<string, { type: string; outputs: Properties } | undefined>;

const storedByRun = new WeakMap<object, Promise<Stored>>();

async function read(): Promise<Stored> {
  const stackName = [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
  const result: unknown = await pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", {
    stackName,
  });
  return (withoutSecretMarks(result) as { outputs?: Stored }).outputs ?? {};
}

/**
 * Whether this is the preview of a stack that has no dynamic resource yet, in which `storedOutputs` must not be
 * called: on a stack that was never updated, it crashes the CLI with a self-managed back end.
 */
export async function isFirstPreview(): Promise<boolean> {
  if (!pulumi.runtime.isDryRun()) return false;
  // The dynamic host has no functions, but asking for one registers its provider, which has an id if state has it.
  await pulumi.runtime.invoke("pulumi-nodejs:dynamic:nothing", {}).catch(() => undefined);
  const urn = `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::pulumi:providers:pulumi-nodejs::default`;
  const provider: unknown = await pulumi.runtime
    .invoke("pulumi:pulumi:getResource", { urn })
    .catch(() => ({}));
  const { id } = provider as { id?: unknown };
  return id === "" || isUnknown(id);
}

/** One reading for each run of a program. */
export function storedOutputs(): Promise<Stored> {
  const run = getMonitor() ?? {};
  const stored = storedByRun.get(run) ?? read();
  storedByRun.set(run, stored);
  return stored;
}
