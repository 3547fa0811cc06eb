import * as pulumi from "@pulumi/pulumi";
import type providers from "../../provider";
import { INPUT_NAMES } from "./input-names";
import { dropJournalEntriesOnceSaved } from "./journal";
import { type ResourceOptions, TYPE_PREFIX } from "./meta";
import { improvePreview } from "./preview";
import { stopStackTraces } from "./pulumi-internals";
import { unwrapOutputs } from "./secrets";
import { afterTransformations } from "./transformations";

export type { ResourceOptions };

/** A resource class's name. Its provider is the export of the same name with a small first letter. */
export type ClassName = Capitalize<keyof typeof providers>;

/** Each input, readable as an output. One that the program leaves out is `undefined`, whatever its default. */
export type InputsAsOutputs<Args, Except extends PropertyKey> = {
  readonly [K in keyof Required<Args> as Exclude<K, Except>]: pulumi.Output<pulumi.Unwrap<Args[K]>>;
};

const exportOf = (className: ClassName) =>
  (className.charAt(0).toLowerCase() + className.slice(1)) as keyof typeof providers;

/**
 * Pulumi stores this line in every resource's state and runs it on refresh and destroy, so it only loads
 * the installed package. `pulumi.dynamic.Resource` would store a serialized closure in its place.
 */
function providerCode(className: ClassName): string {
  const load = 'require("node:module").createRequire(process.cwd() + "/")("pulumi-private-cloud/provider")';
  return `exports.handler = () => ${load}.${exportOf(className)};`;
}

/** The base of every resource in this package. */
export abstract class PrivateCloudResource extends pulumi.CustomResource {
  /**
   * @param inputs What the provider's schema takes. A secret stays one as long as it is passed as an output.
   * @param outputs The names of the outputs. Subclasses `declare` them, so that no initializer erases them.
   * @param opts With `id`, the object is looked up rather than managed: that is how `get` works.
   */
  protected constructor(
    className: ClassName,
    name: string,
    inputs: object,
    outputs: readonly string[],
    opts: ResourceOptions = {},
  ) {
    const type = TYPE_PREFIX + className;
    const inputNames = INPUT_NAMES[className] ?? Object.keys(inputs ?? {});
    const unset = [...outputs, ...inputNames, "__id", "__state"].map(
      (output) => [output, undefined] as const,
    );
    const properties = { ...Object.fromEntries(unset), ...inputs, __provider: providerCode(className) };
    const { stackTraceLimit } = Error;
    try {
      super(type, name, properties, afterTransformations(opts, stopStackTraces));
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
    // Pulumi answers with the reference that it was given, which may be a name.
    if (opts.id !== undefined) Object.assign(this, { id: Reflect.get(this, "__id") });
    if (pulumi.runtime.isDryRun()) {
      improvePreview(this, exportOf(className), inputNames, outputs, opts.additionalSecretOutputs);
    } else {
      unwrapOutputs(this, [...inputNames, ...outputs]);
      dropJournalEntriesOnceSaved(this);
    }
  }
}
