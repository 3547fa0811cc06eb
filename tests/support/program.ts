/** Runs a piece of a stack program, and returns what the SDK would send to the engine. */
import * as pulumi from "@pulumi/pulumi";
import { getMonitor, waitForRPCs } from "@pulumi/pulumi/runtime/settings";
import { within } from "./wait";

export interface Registration {
  type: string;
  name: string;
  /** As on the wire: secrets are wrapped, and unknowns are Pulumi's marker. */
  inputs: Record<string, unknown>;
  /** Set for a `get`. */
  id?: string;
  protect?: boolean;
  deleteBeforeReplace?: boolean;
  ignoreChanges?: string[];
}

export interface Setting {
  stack?: string;
  /** Stack configuration, such as `{ "libvirt:uri": "…" }`. */
  config?: Record<string, string>;
  secretConfig?: string[];
  /** What the engine answers. By default it knows nothing of any resource. */
  mocks?: pulumi.runtime.Mocks;
}

/** An output that a preview does not know yet. */
export const unknown = <T = never>() => pulumi.output((pulumi as never as { unknown: T }).unknown);

const SILENT = { newResource: () => ({ id: undefined, state: {} }), call: () => ({}) };

let queue: Promise<unknown> = Promise.resolve();

/** The SDK's runtime is global, so programs run one at a time. */
export function registrationsOf(program: () => unknown, setting: Setting = {}): Promise<Registration[]> {
  const result = queue.then(() => run(program, setting));
  queue = result.catch(() => undefined);
  return result;
}

async function run(
  program: () => unknown,
  { stack = "test", config = {}, secretConfig = [], mocks = SILENT }: Setting,
) {
  await pulumi.runtime.setMocks(mocks, "tests", stack, true, "organization");
  pulumi.runtime.setAllConfig(config, secretConfig);
  const monitor = getMonitor();
  const seen: Registration[] = [];
  const listen = (method, describe) => {
    const original = monitor[method].bind(monitor);
    monitor[method] = (request, callback) => {
      seen.push({ type: request.getType(), name: request.getName(), ...describe(request) });
      return original(request, callback);
    };
  };
  listen("registerResource", (request) => ({
    inputs: request.getObject().toJavaScript(),
    protect: request.getProtect(),
    ignoreChanges: request.getIgnorechangesList(),
    deleteBeforeReplace: request.getDeletebeforereplacedefined()
      ? request.getDeletebeforereplace()
      : undefined,
  }));
  listen("readResource", (request) => ({
    inputs: request.getProperties().toJavaScript(),
    id: request.getId(),
  }));

  // An error in an `apply` reaches nobody but the process, and the registration never ends.
  const listeners = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection");
  const crashed = new Promise<never>((_, reject) => process.on("unhandledRejection", reject));
  crashed.catch(() => undefined);
  try {
    const registered = Promise.resolve(program()).then(() => waitForRPCs());
    await within("the program has registered its resources", Promise.race([crashed, registered]));
  } finally {
    await new Promise((resolve) => setImmediate(resolve));
    process.removeAllListeners("unhandledRejection");
    for (const listener of listeners) process.on("unhandledRejection", listener);
  }
  return seen;
}
