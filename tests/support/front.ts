/** A reverse proxy in front of one of the lab's services, to watch calls, spoil them, or add TLS. */
import http from "node:http";
import https from "node:https";
import { listen } from "./servers";

export interface Seen {
  method: string;
  path: string;
  headers: http.IncomingHttpHeaders;
}

export type Mishap =
  | "lose the request"
  | "lose the reply"
  | "hang"
  | { status: number; headers?: http.OutgoingHttpHeaders; body?: string };

export class Front {
  readonly seen: Seen[] = [];
  /** The most requests that were open at one time. */
  peakOpen = 0;
  /** Changes the headers of each of the service's replies. */
  amend?: (headers: http.IncomingHttpHeaders) => unknown;
  /** The service's URL, by way of this proxy. */
  url = "";
  origin = "";
  private open = 0;
  private readonly mishaps: { when: (call: Seen) => boolean; mishap: Mishap }[] = [];
  private readonly server: http.Server;

  private constructor(
    private readonly target: URL,
    tls?: https.ServerOptions,
  ) {
    const handle = (request, response) => this.handle(request, response);
    this.server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  }

  static async before(service: string, tls?: https.ServerOptions) {
    const front = new Front(new URL(service), tls);
    front.origin = `${tls ? "https" : "http"}://127.0.0.1:${await listen(front.server)}`;
    front.url = front.origin + front.target.pathname;
    return front;
  }

  /** How many mishaps have yet to happen. */
  get pending() {
    return this.mishaps.length;
  }

  /** Each mishap befalls the next call that matches. */
  once(when: (call: Seen) => boolean, ...mishaps: Mishap[]) {
    this.mishaps.push(...mishaps.map((mishap) => ({ when, mishap })));
  }

  next(...mishaps: Mishap[]) {
    this.once(() => true, ...mishaps);
  }

  close() {
    this.server.close();
    this.server.closeAllConnections();
  }

  private handle(request: http.IncomingMessage, response: http.ServerResponse) {
    const call = { method: request.method!, path: request.url!, headers: request.headers };
    this.seen.push(call);
    this.peakOpen = Math.max(this.peakOpen, ++this.open);
    response.once("close", () => this.open--);
    const index = this.mishaps.findIndex(({ when }) => when(call));
    const mishap = index < 0 ? undefined : this.mishaps.splice(index, 1)[0].mishap;
    if (mishap === "hang") return;
    if (mishap === "lose the request") return void request.socket.destroy();
    if (typeof mishap === "object")
      return void response.writeHead(mishap.status, mishap.headers).end(mishap.body);

    const { hostname, port } = this.target;
    const onward = http.request({ ...call, hostname, port, agent: false }, (reply) => {
      if (mishap === "lose the reply") return void reply.resume().on("end", () => request.socket.destroy());
      this.amend?.(reply.headers);
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  }
}
