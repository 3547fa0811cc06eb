/** The engine floor's stand-in for `pulumi-private-cloud/provider`: every provider answers at once. */
import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";

const idle: dynamic.ResourceProvider<object, object> = {
  check: (_olds, inputs) => Promise.resolve({ inputs }),
  diff: () => Promise.resolve({ changes: false }),
  create: (outs) => Promise.resolve({ id: randomUUID(), outs }),
  read: (id, props) => Promise.resolve({ id, props }),
};

export = new Proxy({}, { get: () => idle });
