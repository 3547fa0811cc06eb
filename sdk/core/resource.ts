import * as pulumi from "@pulumi/pulumi";
import type providers from "../../provider";
import { metaOf, type ResourceOptions } from "./meta";

export type { ResourceOptions };

/** A resource class's name. Its provider is the export of the same name with a small first letter. */
export type ClassName = Capitalize<keyof typeof providers>;

/**
 * Pulumi stores this line in every resource's state and runs it on refresh and destroy, so it only loads
 * the installed package. `pulumi.dynamic.Resource` would store a serialized closure in its place.
 */
function providerCode(className: string): string {
  const exported = className.charAt(0).toLowerCase() + className.slice(1);
  const load = 'require("node:module").createRequire(process.cwd() + "/")("pulumi-private-cloud/provider")';
  return `exports.handler = () => ${load}.${exported};`;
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
    const type = `pulumi-nodejs:dynamic/private-cloud:${className}`;
    const properties = {
      ...Object.fromEntries([...outputs, "__id"].map((output) => [output, undefined])),
      ...inputs,
      __provider: providerCode(className),
      __meta: metaOf(type, name, inputs, opts),
    };
    super(type, name, properties, {
      ...opts,
      // The dynamic host fails on `import`, so the provider does it. A replacement would then adopt the
      // very object that the engine goes on to delete, which `protect` rules out.
      import: undefined,
      protect: (opts.import ?? opts.importIfExists) === undefined ? opts.protect : true,
      // A look-up has to wait until it is known where to look.
      id:
        opts.id === undefined
          ? undefined
          : pulumi.unsecret(pulumi.all([opts.id, inputs]).apply(([id]) => id)),
    });
    // Pulumi answers with the reference that it was given, which may be a name.
    if (opts.id !== undefined) Object.assign(this, { id: Reflect.get(this, "__id") });
  }
}
