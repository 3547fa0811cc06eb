/** One request and its response, whatever the status. axios applies `http_proxy`, `https_proxy` and `no_proxy`. */
import type { Readable } from "node:stream";
import { axios } from "../libraries";
import { messageOf } from "../lifecycle/errors";
import { httpAgent, httpsAgent, type Tls } from "./agents";
import { ConnectionError } from "./errors";
import { SilenceTimer } from "./silence";

export interface Request {
  /** @default "GET" */
  method?: string;
  url: URL;
  /** With names in lower case. `false` leaves out one that axios would add. */
  headers?: Record<string, string | false>;
  body?: string | Readable;
  tls?: Tls;
  /** To any host, which gets the headers but not the URL's password. It would keep a whole upload in memory. */
  followRedirects?: boolean;
  /** How long the whole response may take, or an upload may stall. */
  timeoutSeconds: number;
  /** The response's body may take any time, if it never stalls for `timeoutSeconds`. */
  stream?: boolean;
  signal?: AbortSignal;
}

export interface Response {
  status: number;
  statusText: string;
  /** With names in lower case. */
  headers: Record<string, string | undefined>;
  body: AsyncIterable<Buffer>;
  /** Needed only if `body` is never read. */
  close(): void;
}

/** axios's own error holds the request, token and all, so it goes no further. */
function connectionError(error: unknown): ConnectionError {
  const cause = axios().isAxiosError(error) ? (error.cause ?? error) : error;
  return new ConnectionError(messageOf(cause).trim(), (error as NodeJS.ErrnoException).code ?? "");
}

async function start(options: Request, signal: AbortSignal) {
  const { method, url, headers, body, tls, followRedirects } = options;
  const mayUseTls = url.protocol === "https:" || followRedirects;
  return axios()
    .request<Readable>({
      method,
      url: url.href,
      headers: { "user-agent": "pulumi-private-cloud", accept: "*/*", ...headers },
      data: body,
      transformRequest: (data: unknown) => data,
      httpAgent,
      httpsAgent: mayUseTls ? httpsAgent(tls) : undefined,
      maxRedirects: followRedirects ? undefined : 0,
      // Some servers label a .gz file with an encoding that they did not add.
      decompress: headers?.["accept-encoding"] !== "identity",
      responseType: "stream",
      validateStatus: null,
      signal,
    })
    .catch((error: unknown) => {
      signal.throwIfAborted();
      throw connectionError(error);
    });
}

/** It and the body fail with a `ConnectionError`, the signal's reason, or the upload's own error. */
export async function request(options: Request): Promise<Response> {
  const { signal, stream } = options;
  const controller = new AbortController();
  const abort = () => controller.abort(signal?.reason);
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  const silence = new SilenceTimer(options.timeoutSeconds, (error) => controller.abort(error));
  const upload = typeof options.body === "object" ? options.body : undefined;
  if (upload) silence.watchUpload(upload.once("error", (error) => controller.abort(error)));
  else silence.expectReply();

  const close = (data?: Readable) => {
    silence.stop();
    signal?.removeEventListener("abort", abort);
    // A connection with half a request or half a response on it cannot be used again.
    if (!data?.readableEnded || upload?.readableEnded === false) controller.abort();
    upload?.destroy();
  };

  async function* chunksOf(data: Readable): AsyncGenerator<Buffer> {
    try {
      if (stream) silence.expectData();
      for await (const chunk of data) {
        if (stream) silence.stop();
        yield chunk as Buffer;
        if (stream) silence.expectData();
      }
    } catch (error) {
      controller.signal.throwIfAborted();
      throw connectionError(error);
    } finally {
      close(data);
    }
  }

  try {
    const { status, statusText, headers, data } = await start(options, controller.signal);
    if (stream) silence.stop();
    // An error that comes before the body is read is thrown by the first read.
    data.on("error", () => undefined);
    return {
      status,
      statusText,
      headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)])),
      body: chunksOf(data),
      close: () => close(data),
    };
  } catch (error) {
    close();
    throw error;
  }
}

/** Hangs up once more than `maxBytes` have come. */
export async function readBody(
  body: AsyncIterable<Buffer>,
  maxBytes: number,
): Promise<{ bytes: Buffer; complete: boolean }> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    if ((length += chunk.length) > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks), complete: length <= maxBytes };
}
