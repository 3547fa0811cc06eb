/** One request and its reply, whatever the status. */
import type { Readable } from "node:stream";
import pLimit from "p-limit";
import { axios } from "../../libraries";
import { messageOf } from "../../lifecycle/errors";
import type { Cloud } from "../settings/resolve";
import { untilAborted } from "../../lifecycle/abort";
import { agentFor } from "./agents";
import { watchForSilence } from "./silence";

export type Network = Pick<Cloud, "tls" | "timeoutSeconds" | "maxRetries">;

export interface Request {
  /** Who is asked, for messages. */
  service: string;
  method: string;
  url: URL;
  headers?: Record<string, string>;
  json?: unknown;
  form?: Record<string, string>;
  /** Opens the body, anew for each try. */
  upload?: () => Readable | Promise<Readable>;
  /** How to take a successful reply. @default "json" */
  as?: "json" | "text" | "stream";
  signal?: AbortSignal;
}

export interface Reply<T> {
  status: number;
  /** With names in lower case. */
  headers: Record<string, string | undefined>;
  body: T;
}

/** No whole reply came. */
export class ConnectionError extends Error {
  constructor(
    message: string,
    readonly code: string,
  ) {
    super(message);
  }
}

const MOST_AT_ONCE = 16;
const LARGEST_REPLY_MIB = 128;

const limits = new Map<string, pLimit.Limit>();

async function textOf(stream: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > LARGEST_REPLY_MIB * 2 ** 20) {
      throw new ConnectionError(`the reply is over ${LARGEST_REPLY_MIB} MiB`, "TOO_LARGE");
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function headersOf({ json, form, upload, as, headers = {} }: Request): Record<string, string | false> {
  const type = upload ? "octet-stream" : form ? "x-www-form-urlencoded" : json !== undefined && "json";
  return {
    "user-agent": "pulumi-private-cloud",
    accept: as === undefined || as === "json" ? "application/json" : "*/*",
    "content-type": type && `application/${type}`,
    ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
  };
}

async function perform(request: Request, network: Network): Promise<Reply<string | Readable>> {
  const { signal, form, json } = request;
  signal?.throwIfAborted();
  const agent = agentFor(request.url, network.tls);
  const upload = await request.upload?.();
  const controller = new AbortController();
  const abort = () => controller.abort(signal?.reason);
  signal?.addEventListener("abort", abort);
  // The fault of a body's source is not the connection's, and its owner must get it back as it is.
  upload?.once("error", (error) => controller.abort(error));
  const stopWatching = watchForSilence(network.timeoutSeconds, upload, (what) =>
    controller.abort(new ConnectionError(what, "NO_REPLY")),
  );
  let streaming = false;
  try {
    const response = await axios().request<Readable>({
      ...agent,
      method: request.method,
      url: request.url.href,
      headers: headersOf(request),
      data: upload ?? (form ? new URLSearchParams(form).toString() : JSON.stringify(json)),
      transformRequest: (data: unknown) => data,
      responseType: "stream",
      // Following redirects here would hold a whole upload in memory, and carry the token anywhere.
      maxRedirects: 0,
      validateStatus: null,
      signal: controller.signal,
    });
    const { status, data } = response;
    const headers = Object.fromEntries(
      Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
    );
    streaming = request.as === "stream" && status < 300;
    if (streaming) data.once("close", () => signal?.removeEventListener("abort", abort));
    return { status, headers, body: streaming ? data : await textOf(data) };
  } catch (error) {
    controller.signal.throwIfAborted();
    // axios's error holds the request, token and all, so it goes no further.
    throw new ConnectionError(
      messageOf(axios().isAxiosError(error) ? (error.cause ?? error) : error),
      (error as NodeJS.ErrnoException).code ?? "",
    );
  } finally {
    stopWatching();
    if (!streaming) signal?.removeEventListener("abort", abort);
    if (upload && !upload.readableEnded) {
      // A reply that comes early leaves the request half sent, and its socket open.
      controller.abort();
      upload.destroy();
    }
  }
}

export function exchange(request: Request, network: Network): Promise<Reply<string | Readable>> {
  // Uploads last minutes, and would keep every other call waiting.
  if (request.upload) return perform(request, network);
  const limit = limits.get(request.url.origin) ?? pLimit(MOST_AT_ONCE);
  limits.set(request.url.origin, limit);
  return untilAborted(limit(perform, request, network), request.signal);
}
