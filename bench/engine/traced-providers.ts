/** The real providers, with their calls timed and every HTTP request of their process written down. */
import { subscribe } from "node:diagnostics_channel";
import { openSync, writeSync } from "node:fs";
import type { ClientRequest } from "node:http";
import providers from "pulumi-private-cloud/provider";
import type { Meta, Properties } from "../../provider/lifecycle/meta";
import type { Provider } from "../../provider/lifecycle/provider";
import { now, type Request, type Span, TRACE_FILE } from "./trace";

// The engine kills this process, so nothing can be kept until the end.
const file = openSync(TRACE_FILE, "a");
const write = (entry: Request | Span) => writeSync(file, `${JSON.stringify(entry)}\n`);

subscribe("http.client.request.start", (message) => {
  const { method, path } = (message as { request: ClientRequest }).request;
  write({ at: now(), method, path });
});

async function timed<T>(call: Span["call"], inputs: Properties, work: () => Promise<T>): Promise<T> {
  const start = now();
  const result = await work();
  write({ call, resource: (inputs.__meta as Meta).urn.replace(/.*::/, ""), start, end: now() });
  return result;
}

function traced(provider: Provider): Provider {
  return {
    ...provider,
    check: (olds, news) =>
      "__meta" in olds ? provider.check(olds, news) : timed("check", news, () => provider.check(olds, news)),
    create: (news) => timed("create", news, () => provider.create(news)),
    update: (id, olds, news) => timed("update", news, () => provider.update(id, olds, news)),
  };
}

export = new Proxy({}, { get: (_, name: keyof typeof providers) => traced(providers[name]) });
