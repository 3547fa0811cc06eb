/** The engine floor's stand-in for `pulumi-private-cloud/provider`: every provider answers at once. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";

const idle: dynamic.ResourceProvider<object, object> = {
  check: (_olds, inputs) => Promise.resolve({ inputs }),
  // State that the real providers wrote is only previewed unchanged.
  diff: (_id, olds, news) =>
    Promise.resolve({ changes: !("__state" in olds || isDeepStrictEqual(olds, news)) }),
  create: (outs) => Promise.resolve({ id: randomUUID(), outs }),
  update: (_id, _olds, outs) => Promise.resolve({ outs }),
  read: (id, props) => Promise.resolve({ id, props }),
};

export = new Proxy({}, { get: () => idle });
