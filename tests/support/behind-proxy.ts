/** A proxy that changes single answers, for what the lab's services will not do on request. */
import { createServer, type IncomingHttpHeaders, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { withEnv } from "./scratch";
import { listen } from "./servers";
import { untilEvent } from "./wait";

type Answer = [status: number, body: unknown] | "drop";

/** Runs `work` with every call put to `rule`. `forward` asks the real service. */
export async function behindProxy<T>(
  rule: (
    call: string,
    forward: () => Promise<[number, never]>,
    headers: IncomingHttpHeaders,
  ) => Promise<Answer | undefined> | Answer | undefined,
  work: () => Promise<T>,
) {
  const server = createServer(async (incoming, outgoing) => {
    const url = new URL(incoming.url!);
    if (url.hostname !== "127.0.0.1") return outgoing.writeHead(403).end();
    const sent = await buffer(incoming);
    const pass = async () => {
      const onward = request(url, { method: incoming.method, headers: incoming.headers, agent: false });
      const [reply] = await untilEvent(
        `the service answers ${incoming.method} ${url}`,
        onward.end(sent),
        "response",
      );
      return { reply, bytes: await buffer(reply) };
    };
    const forward = async (): Promise<[number, never]> => {
      const { reply, bytes } = await pass();
      return [reply.statusCode, JSON.parse(bytes.toString() || "null") as never];
    };
    const answer = await rule(
      `${incoming.method} ${url.pathname.replace(/[0-9a-f-]{36}/, "*")}`,
      forward,
      incoming.headers,
    );
    if (answer === "drop") return incoming.socket.destroy();
    if (answer)
      return outgoing
        .writeHead(answer[0], { "content-type": "application/json", "x-openstack-request-id": "req-proxy" })
        .end(JSON.stringify(answer[1]));
    const { reply, bytes } = await pass();
    return outgoing.writeHead(reply.statusCode, reply.headers).end(bytes);
  });
  const port = await listen(server);
  try {
    return await withEnv({ http_proxy: `http://127.0.0.1:${port}` }, work);
  } finally {
    server.close().closeAllConnections();
  }
}
