/** A call that ends in a good reply or a clear error: JSON, redirects within the origin, and retries. */
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { tryParseJson } from "../formats/text";
import { ConnectionError, readBody, request } from "../http";
import { untilAborted } from "../lifecycle/abort";
import { messageOf, UncertainError } from "../lifecycle/errors";
import { deadlineOf } from "../lifecycle/operation";
import { retry } from "../lifecycle/retry";
import { hasStatus, HttpError, outcomeOf, type Reply, requestIdOf, withAdvice } from "./errors";
import type { Cloud } from "./settings/resolve";

type ConnectionSettings = Pick<Cloud, "source" | "tls" | "timeoutSeconds" | "maxRetries">;

export interface Call {
  /** Who is asked, for messages. */
  service: string;
  method: string;
  url: URL;
  headers?: Record<string, string>;
  json?: unknown;
  form?: Record<string, string>;
  /** Opens the body, anew for each attempt. */
  upload?: () => Readable | Promise<Readable>;
  /** How to take a successful reply. @default "json" */
  as?: "json" | "text" | "stream";
  /** Whether sending it twice does no harm. @default true, but for POST and PATCH */
  repeatable?: boolean;
  /** What to tell the user if nobody is at the address. @default to check the cloud's settings */
  ifUnreachable?: string;
  signal?: AbortSignal;
  progress?(message: string): void;
}

type RawReply = Reply<string | Readable>;

const MAX_OPEN_CALLS = 16;
const MAX_REPLY_MIB = 128;
const MAX_REDIRECTS = 5;
/** For a call with no deadline, such as a login, which many operations share. */
const MAX_WAIT_MS = 10 * 60_000;

const limits = new Map<string, pLimit.Limit>();

const nameOf = ({ service, method, url }: Call) => `${service}: ${method} ${url.origin}${url.pathname}`;

function headersOf({ json, form, upload, as = "json", headers = {} }: Call): Record<string, string | false> {
  const type = upload ? "octet-stream" : form ? "x-www-form-urlencoded" : json !== undefined && "json";
  return {
    ...(as === "json" && { accept: "application/json" }),
    "content-type": type && `application/${type}`,
    ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
  };
}

async function sendOnce(call: Call, { tls, timeoutSeconds }: ConnectionSettings): Promise<RawReply> {
  const { method, url, upload, form, json, signal } = call;
  signal?.throwIfAborted();
  const stream = call.as === "stream";
  const body = (await upload?.()) ?? (form ? new URLSearchParams(form).toString() : JSON.stringify(json));
  const options = { method, url, headers: headersOf(call), body, tls, timeoutSeconds, stream, signal };
  const response = await request(options);
  const { status, headers } = response;
  if (stream && status < 300) {
    return { status, headers, body: Readable.from(response.body).once("close", () => response.close()) };
  }
  const { bytes, complete } = await readBody(response.body, MAX_REPLY_MIB * 2 ** 20);
  if (!complete) throw new ConnectionError(`the reply is over ${MAX_REPLY_MIB} MiB`, "TOO_LARGE");
  return { status, headers, body: bytes.toString() };
}

function sendQueued(call: Call, settings: ConnectionSettings): Promise<RawReply> {
  // Uploads last minutes, and would keep every other call waiting.
  if (call.upload) return sendOnce(call, settings);
  const limit = limits.get(call.url.origin) ?? pLimit(MAX_OPEN_CALLS);
  limits.set(call.url.origin, limit);
  return untilAborted(limit(sendOnce, call, settings), call.signal);
}

/**
 * Where to follow a redirect, always within the origin. A service behind a TLS proxy often names its own
 * scheme and port, so only the path is taken from a redirect to the same host.
 */
export function redirectTarget(from: URL, location: string): URL | undefined {
  const to = URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  if (to?.hostname !== from.hostname) return undefined;
  const target = new URL(from.origin + to.pathname + (to.search || from.search));
  return target.href === from.href ? undefined : target;
}

async function followRedirects(call: Call, settings: ConnectionSettings): Promise<RawReply> {
  let { url } = call;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const reply = await sendQueued({ ...call, url }, settings);
    const { location } = reply.headers;
    if (![301, 302, 303, 307, 308].includes(reply.status) || location === undefined) return reply;
    const target = redirectTarget(url, location);
    if (!target) {
      throw new Error(
        `${nameOf(call)} was redirected to ${location.replace(/\?.*/, "")}, and credentials do not follow a ` +
          "redirect to another origin. If that address is right, put it in authUrl or endpointOverrides.",
      );
    }
    url = target;
  }
  throw new Error(`${nameOf(call)} is redirected in circles.`);
}

function parseReply(call: Call, reply: RawReply): Reply<unknown> {
  const { status, body, headers } = reply;
  if (typeof body !== "string") return reply;
  const json = tryParseJson(body);
  // A list of versions comes as 300 Multiple Choices.
  if (status > 300 || (status === 300 && call.method !== "GET")) {
    throw new HttpError(nameOf(call), { ...reply, body: json ?? body });
  }
  if (call.as === "text") return reply;
  if (json !== undefined) return { ...reply, body: json };
  const needsBody = call.method === "GET" && status !== 204;
  if (!needsBody && (body === "" || requestIdOf(reply))) return { ...reply, body: undefined };
  throw new ConnectionError(
    `${nameOf(call)} answered ${status} with ${headers["content-type"] ?? "something"} that is not JSON. ` +
      "Check that the URL is the API's, and that no proxy or login page answers in its place.",
    "NOT_JSON",
  );
}

const retryAfterOf = (error: unknown) => (error instanceof HttpError ? error.retryAfterMs : 0);

export async function send<T>(call: Call, settings: ConnectionSettings): Promise<Reply<T>> {
  const { signal, repeatable = !["POST", "PATCH"].includes(call.method) } = call;
  const {
    ifUnreachable = `Check this address in ${settings.source}, and that this machine can reach it: it may need a VPN or a proxy.`,
  } = call;
  const attempt = () =>
    followRedirects(call, settings).then(
      (reply) => parseReply(call, reply) as Reply<T>,
      (error: unknown) => {
        throw error instanceof ConnectionError ? withAdvice(nameOf(call), error, ifUnreachable) : error;
      },
    );
  const mayRepeat = (error: unknown) =>
    repeatable ? outcomeOf(error) !== "final" : outcomeOf(error) === "not processed";
  const onRetry = (error: unknown) => call.progress?.(`trying again: ${messageOf(error)}`);
  const deadline = deadlineOf(signal) ?? performance.now() + MAX_WAIT_MS;
  const isTooLate = (error: unknown) => performance.now() + retryAfterOf(error) > deadline;
  let retries = 0;
  // A rate limit is no fault, and passes by waiting.
  const hasRetriesLeft = (error: unknown) => (hasStatus(error, 429) ? 0 : retries++) < settings.maxRetries;
  try {
    return await retry(attempt, {
      signal,
      attempts: Infinity,
      retryIf: (error) => mayRepeat(error) && hasRetriesLeft(error) && !isTooLate(error),
      delayMs: retryAfterOf,
      onRetry,
    });
  } catch (error) {
    if (error instanceof HttpError && error.retryAfterMs > 0 && isTooLate(error)) {
      error.message +=
        `. It asks for a wait of ${Math.ceil(error.retryAfterMs / 1000)} s, which is past the deadline. ` +
        "Try again then, or set the resource option customTimeouts";
    }
    if (repeatable || outcomeOf(error) !== "uncertain") throw error;
    // The caller may look for what this made and then send it again, which must not come too soon either.
    if (retryAfterOf(error) > 0) {
      onRetry(error);
      await sleep(Math.min(retryAfterOf(error), Math.max(deadline - performance.now(), 0)), undefined, {
        signal,
      });
    }
    throw new UncertainError(messageOf(error), { cause: error });
  }
}
