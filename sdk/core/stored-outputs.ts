/** What the stack's state holds, for the program itself to read. */
import * as pulumi from "@pulumi/pulumi";
import { getMonitor } from "@pulumi/pulumi/runtime/settings";
import type { Properties } from "../../provider/lifecycle/meta";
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

/** One reading for each run of a program. */
export function storedOutputs(): Promise<Stored> {
  const run = getMonitor() ?? {};
  const stored = storedByRun.get(run) ?? read();
  storedByRun.set(run, stored);
  return stored;
}
