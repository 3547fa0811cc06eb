import type * as pulumi from "@pulumi/pulumi";

/** Puts another output in the place of a resource's own. It is made on first use, since most are never read. */
export function replaceOutput(
  resource: pulumi.Resource,
  name: string,
  make: (own: pulumi.Output<unknown>) => pulumi.Output<unknown>,
): void {
  const own = Reflect.get(resource, name) as pulumi.Output<unknown> | undefined;
  let replaced: pulumi.Output<unknown> | undefined;
  const get = () => (replaced ??= own && make(own));
  const set = (output: pulumi.Output<unknown>) => (replaced = output);
  Object.defineProperty(resource, name, { get, set, enumerable: true, configurable: true });
}
