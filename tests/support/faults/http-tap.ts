/** A forward proxy in front of the lab's OpenStack services and web server. */
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { listen } from "../servers";
import { actsFirst, type Fault, Tap, TRANSPORT_FAULTS } from "./tap";

const json = (code: number, message: string) => JSON.stringify({ error: { code, message } });
const JSON_TYPE = { "content-type": "application/json" };

const ANSWERS: Partial<Record<Fault, [number, Record<string, string>, string]>> = {
  "a 503": [503, JSON_TYPE, json(503, "The service is unavailable.")],
  "a 429": [429, { ...JSON_TYPE, "retry-after": "1" }, json(429, "Slow down.")],
  "an expired token": [401, JSON_TYPE, json(401, "The request you have made requires authentication.")],
  // The worst page that a load balancer can send: taking it at its word would drop a live object from state.
  "an HTML error page": [
    404,
    { "content-type": "text/html" },
    "<html><body><h1>Not Found</h1></body></html>",
  ],
};

function describeCall(method: string, url: URL) {
  const path = url.pathname.replace(/[^/]*[0-9a-f]{7}[^/]*/g, "*");
  return `${method} :${url.port}${path}${url.search ? `?${[...new Set(url.searchParams.keys())].join("&")}` : ""}`;
}

export class HttpTap extends Tap {
  readonly faults = [...(Object.keys(ANSWERS) as Fault[]), ...TRANSPORT_FAULTS];
  readonly env: Record<string, string> = {};
  private readonly server = createServer((incoming, outgoing) => this.pass(incoming, outgoing));

  static async start() {
    const tap = new HttpTap();
    tap.env.http_proxy = `http://127.0.0.1:${await listen(tap.server)}`;
    return tap;
  }

  hangUp() {
    this.server.closeAllConnections();
  }

  close() {
    this.hangUp();
    this.server.close();
  }

  private pass(incoming: IncomingMessage, outgoing: ServerResponse) {
    const url = new URL(incoming.url!);
    if (url.hostname !== "127.0.0.1") return outgoing.writeHead(403).end("This proxy reaches only the lab.");
    const fault = this.faultFor(describeCall(incoming.method!, url));
    if (fault && !actsFirst(fault)) {
      this.strike(fault, incoming.socket);
      const [status, headers, body] = ANSWERS[fault] ?? [];
      return status && incoming.resume().on("end", () => outgoing.writeHead(status, headers).end(body));
    }
    const onward = request(
      url,
      { method: incoming.method, headers: incoming.headers, agent: false },
      (reply) => {
        if (fault) return reply.resume().on("end", () => this.strike(fault, incoming.socket));
        reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers));
      },
    );
    onward.on("error", () => incoming.socket.destroy());
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward);
  }
}
