/** Small images, and a web server for them that can be told to misbehave. */
import { createHash, randomBytes } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { scratchFolder } from "./scratch";
import { listen } from "./servers";

export const digestOf = (bytes: Buffer, algorithm = "sha256") =>
  createHash(algorithm).update(bytes).digest("hex");

/** Random bytes that no format's first bytes can match by chance. */
export const rawImage = (size = 100_000) => randomBytes(size).fill(0, 0, 1024);

export function localFile(bytes: Buffer | string, name = "disk.img") {
  const path = join(scratchFolder(), name);
  writeFileSync(path, bytes);
  return path;
}

/** Gives each test of the enclosing suite an empty image cache. */
export function useEmptyCache() {
  const before = process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR;
  beforeEach(() => void (process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = scratchFolder()));
  after(() => {
    if (before === undefined) delete process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR;
    else process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = before;
  });
}

export interface Published {
  bytes: Buffer;
  /** Whether it has an ETag. @default true */
  tagged?: boolean;
  /** @default true */
  ranges?: boolean;
  /** The next replies break off after this many bytes each. The client must be in this process. */
  cuts?: number[];
  /** Runs first, and returns true if it has answered. */
  intercept?(request: IncomingMessage, response: ServerResponse): unknown;
  requests: IncomingMessage["headers"][];
}

/** Node drops the unread part of a reply that breaks, so the break waits until the client has read it all. */
function breakOnceRead(response: ServerResponse) {
  const socket = response.socket!;
  let reply: IncomingMessage | undefined;
  const watch = ({ response: seen }) => void (seen.socket.localPort === socket.remotePort && (reply = seen));
  subscribe("http.client.response.finish", watch);
  const looking = setInterval(() => {
    if (reply?.socket?.bytesRead === socket.bytesWritten && reply.readableLength === 0) response.destroy();
  }, 5);
  response.once("close", () => {
    clearInterval(looking);
    unsubscribe("http.client.response.finish", watch);
  });
}

function answer(file: Published, request: IncomingMessage, response: ServerResponse) {
  file.requests.push(request.headers);
  if (file.intercept?.(request, response)) return;
  const { bytes, tagged = true, ranges = true } = file;
  const tag = `"${digestOf(bytes, "md5")}"`;
  const isCurrent = (request.headers["if-range"] ?? tag) === tag;
  const start = ranges && isCurrent ? Number(/\d+/.exec(request.headers.range ?? "0")![0]) : 0;
  if (start > 0 && start >= bytes.length) return void response.writeHead(416).end();
  response.writeHead(start > 0 ? 206 : 200, {
    "content-length": bytes.length - start,
    ...(tagged && { etag: tag }),
    ...(start > 0 && { "content-range": `bytes ${start}-${bytes.length - 1}/${bytes.length}` }),
  });
  const cut = file.cuts?.shift();
  if (cut === undefined) return void response.end(bytes.subarray(start));
  breakOnceRead(response);
  response.write(bytes.subarray(start, start + cut));
}

/** Serves for as long as the enclosing suite runs. */
export function useImageServer() {
  const files = new Map<string, Published>();
  const server = createServer((request, response) => {
    const file = files.get(new URL(request.url!, "http://server").pathname);
    if (file) answer(file, request, response);
    else response.writeHead(404).end("<html>not here</html>");
  });
  before(() => listen(server));
  after(() => server.close().closeAllConnections());
  const urlOf = (path: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
  return {
    urlOf,
    publish(bytes: Buffer | string, options: Partial<Published> = {}, name = "disk.img") {
      const path = `/${files.size}/${name}`;
      const file = { bytes: Buffer.from(bytes), requests: [], ...options, url: urlOf(path) };
      files.set(path, file);
      return file;
    },
  };
}
