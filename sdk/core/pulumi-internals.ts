/**
 * Every use of what `@pulumi/pulumi` has but does not declare. tests/cli depends on each, and `test:compat` runs
 * those tests with the oldest SDK and the newest.
 */
import * as pulumi from "@pulumi/pulumi";
import * as runtimeState from "@pulumi/pulumi/runtime/state";

interface OutputInternals {
  promise(withUnknowns: boolean): Promise<unknown>;
}

interface Callbacks {
  registerStackTransform(transform: pulumi.ResourceTransform): void;
  awaitStackRegistrations(): Promise<void>;
}

/** What an output holds in place of a value that is not known yet. */
export const { unknown, isUnknown } = pulumi as unknown as {
  unknown: object;
  isUnknown(this: void, value: unknown): boolean;
};

/** `undefined` if the engine sent no such output. */
export const valueWithUnknowns = (output: pulumi.Output<unknown>): Promise<unknown> =>
  (output as unknown as OutputInternals).promise(true);

/** The list that a resource's constructor is going through: its own transformations, then its ancestors'. */
export const transformationsOf = (resource: pulumi.Resource): pulumi.ResourceTransformation[] =>
  (resource as unknown as { __transformations: pulumi.ResourceTransformation[] }).__transformations;

/** The server through which the engine calls the program's transforms and hooks, if it has any. */
export const callbacks = (): Callbacks | undefined =>
  (runtimeState as unknown as { getStore(): { callbacks?: Callbacks } }).getStore().callbacks;

export function onNextStackTransform(listener: () => void): void {
  const server = callbacks();
  if (!server) return;
  const register = server.registerStackTransform.bind(server);
  server.registerStackTransform = (transform) => {
    server.registerStackTransform = register;
    listener();
    register(transform);
  };
}

/**
 * Pulumi's constructor formats four stack traces for each property, which is most of a large preview's time, and
 * shows them only under this variable. It sets a limit of its own to find the resource's place in the program.
 */
export function stopStackTraces(): void {
  if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) Error.stackTraceLimit = 0;
}
