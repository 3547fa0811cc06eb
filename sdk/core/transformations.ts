/**
 * Works out `__meta` from the inputs and options that Pulumi really uses: those that are left once the program's
 * transformations, and then its transforms, have run.
 */
import * as pulumi from "@pulumi/pulumi";
import type { Meta } from "../../provider/lifecycle/meta";
import { metaOf, noneIfEmpty, type ResourceOptions, secretPaths, timeouts, TYPE_PREFIX } from "./meta";
import { callbacks, onNextStackTransform, transformationsOf, valueWithUnknowns } from "./pulumi-internals";

const updateMeta: pulumi.ResourceTransform = async ({ type, props, opts }) => {
  if (!type.startsWith(TYPE_PREFIX)) return undefined;
  const { __meta, ...inputs } = props;
  const fromTransforms = {
    secrets: noneIfEmpty(await secretPaths(inputs)),
    timeouts: Object.values(opts.customTimeouts ?? {}).some(Boolean) ? timeouts(opts) : undefined,
    replaceOnChanges: noneIfEmpty(opts.replaceOnChanges),
  };
  // `apply` would make all of it unknown when one part is.
  const kept = (await valueWithUnknowns(pulumi.output(__meta))) as Meta;
  // Options that are handed back lose the difference between `deleteBeforeReplace: false` and none.
  return {
    props: { ...inputs, __meta: { ...kept, ...fromTransforms } },
  } as unknown as pulumi.ResourceTransformResult;
};

/** The callback servers whose last stack transform is ours. */
const oursIsLast = new WeakSet<object>();

/**
 * The engine runs the stack's transforms last, in the order of their registration. Ours costs a call for every
 * resource of any kind, so it is registered only in a program that has others.
 */
async function putOurTransformLast({ transforms }: ResourceOptions): Promise<void> {
  if (!callbacks() && !transforms?.length) return;
  // Registrations that are under way together may reach the engine in any order.
  await callbacks()?.awaitStackRegistrations();
  if (!oursIsLast.has(callbacks() ?? {})) {
    pulumi.runtime.registerResourceTransform(updateMeta);
    const server = callbacks() ?? {};
    oursIsLast.add(server);
    onNextStackTransform(() => oursIsLast.delete(server));
  }
  await callbacks()?.awaitStackRegistrations();
}

function addMeta({
  type,
  name,
  props,
  opts: given,
}: pulumi.ResourceTransformationArgs): pulumi.ResourceTransformationResult {
  const opts: ResourceOptions = given;
  const { __meta, __provider, ...inputs } = props;
  const meta = metaOf(type, name, inputs, opts);
  // By then the ancestors have registered their transforms.
  const urn = Promise.all([meta.urn, meta.secrets]).then(async ([urn]) => {
    await putOurTransformLast(opts);
    return urn;
  });
  const final: ResourceOptions = {
    ...opts,
    // The dynamic host fails on `import`, so the provider does it. A replacement would then adopt the
    // very object that the engine goes on to delete, which `protect` rules out.
    import: undefined,
    protect: (opts.import ?? opts.importIfExists) === undefined ? opts.protect : true,
    // A look-up has to wait until it is known where to look.
    id:
      opts.id === undefined ? undefined : pulumi.unsecret(pulumi.all([opts.id, inputs]).apply(([id]) => id)),
  };
  return { props: { ...props, __meta: { ...meta, urn } }, opts: final };
}

/**
 * Options under which `addMeta` runs after every other transformation, the ancestors' too.
 * @param then Called once they have all run.
 */
export function afterTransformations(opts: ResourceOptions, then: () => void): ResourceOptions {
  let owner: pulumi.Resource | undefined;
  // Children inherit both of these.
  const last: pulumi.ResourceTransformation = (args) => {
    if (args.resource !== owner) return undefined;
    const result = addMeta(args);
    then();
    return result;
  };
  const first: pulumi.ResourceTransformation = ({ resource }) => {
    if (owner === undefined) transformationsOf((owner = resource)).push(last);
    return undefined;
  };
  return { ...opts, transformations: [first, ...(opts.transformations ?? [])] };
}
