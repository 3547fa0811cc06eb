/** A call that ends in a good reply or a clear error: redirects, retries and decoding. */
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { UncertainError } from "../../lifecycle/errors";
import { HttpError, requestIdOf } from "./errors";
import { ConnectionError, exchange, type Network, type Reply, type Request } from "./exchange";
import {
  askedPauseMs,
  backOffMs,
  isCertificateFault,
  type Outcome,
  outcomeOfFault,
  outcomeOfStatus,
} from "./retry";

export interface Call extends Request {
  /** Whether sending it twice does no harm. @default true, but for POST and PATCH */
  repeatable?: boolean;
  /** `false` leaves a failure to the caller at once. @default true */
  retry?: boolean;
  progress?(message: string): void;
}

interface Failure {
  error: Error;
  outcome: Outcome;
  pauseMs?: number;
}

const MOST_REDIRECTS = 5;
const LONGEST_PAUSE_MS = 10 * 60_000;

const nameOf = ({ service, method, url }: Call) => `${service}: ${method} ${url.origin}${url.pathname}`;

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

async function followRedirects(call: Call, network: Network): Promise<Reply<string | Readable>> {
  let { url } = call;
  for (let hops = 0; ; hops++) {
    const reply = await exchange({ ...call, url }, network);
    const { location } = reply.headers;
    if (![301, 302, 303, 307, 308].includes(reply.status) || location === undefined) return reply;
    const target = redirectTarget(url, location);
    if (hops === MOST_REDIRECTS) throw new Error(`${nameOf(call)} is redirected in circles.`);
    if (!target) {
      throw new Error(
        `${nameOf(call)} was redirected to ${location.replace(/\?.*/, "")}, and credentials do not follow a ` +
          "redirect to another origin. If that address is right, put it in authUrl or endpointOverrides.",
      );
    }
    url = target;
  }
}

function parseJson(text: string): { value: unknown } | undefined {
  try {
    return { value: JSON.parse(text) };
  } catch {
    return undefined;
  }
}

function judge(call: Call, reply: Reply<string | Readable>): Reply<unknown> | Failure {
  const { status, body, headers } = reply;
  if (typeof body !== "string") return reply;
  // A list of versions comes as 300 Multiple Choices.
  if (status > 300 || (status === 300 && call.method !== "GET")) {
    const error = new HttpError(nameOf(call), { ...reply, body: parseJson(body)?.value ?? body });
    return { error, outcome: outcomeOfStatus(status), pauseMs: askedPauseMs(headers) };
  }
  if (call.as === "text") return reply;
  const json = parseJson(body);
  if (json) return { ...reply, body: json.value };
  const needsBody = call.method === "GET" && status !== 204;
  if (!needsBody && (body === "" || requestIdOf(reply))) return { ...reply, body: undefined };
  const error = new Error(
    `${nameOf(call)} answered ${status} with ${headers["content-type"] ?? "something"} that is not JSON. ` +
      "Check that the URL is the API's, and that no proxy or login page answers in its place.",
  );
  return { error, outcome: "uncertain" };
}

function adviceOn(code: string): string {
  if (/ALERT/.test(code)) return " If the server wants a client certificate, set clientCert and clientKey.";
  if (!isCertificateFault(code)) return "";
  return " Give the cloud's CA as caCert (cacert in clouds.yaml, or OS_CACERT), or set insecure to skip the check.";
}

async function tryOnce(call: Call, network: Network): Promise<Reply<unknown> | Failure> {
  try {
    return judge(call, await followRedirects(call, network));
  } catch (fault) {
    if (!(fault instanceof ConnectionError)) throw fault;
    const error = new Error(`${nameOf(call)} failed: ${fault.message.trim()}.${adviceOn(fault.code)}`);
    return { error, outcome: outcomeOfFault(fault.code) };
  }
}

export async function send<T>(call: Call, network: Network): Promise<Reply<T>> {
  const repeatable = call.repeatable ?? !["POST", "PATCH"].includes(call.method);
  const maxRetries = call.retry === false ? 0 : network.maxRetries;
  for (let retries = 0; ; retries++) {
    const result = await tryOnce(call, network);
    if (!("outcome" in result)) return result as Reply<T>;
    const { error, outcome, pauseMs = 0 } = result;
    const pause = (ms: number) => {
      call.progress?.(`trying again: ${error.message}`);
      return sleep(ms, undefined, { signal: call.signal });
    };
    if (outcome === "uncertain" && !repeatable) {
      // The caller may look for what this made and then send it again, which must not come too soon either.
      if (pauseMs > 0) await pause(Math.min(pauseMs, LONGEST_PAUSE_MS));
      throw new UncertainError(error.message, { cause: error });
    }
    if (outcome === "final" || retries >= maxRetries || pauseMs > LONGEST_PAUSE_MS) throw error;
    await pause(pauseMs + backOffMs(retries));
  }
}
