/** GET requests to the servers that publish images. */
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { axios } from "../libraries";
import { messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { redactUrl, SourceError } from "./source";

const SILENCE_SECONDS = 60;
const ATTEMPTS = 5;
const PASSING_STATUSES = new Set([408, 429, 500, 502, 503, 504]);

/** A failure that may pass. */
export class Interruption extends Error {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** No server answered at all, which may be different from another machine. */
export class UnreachableError extends SourceError {}

class NoAnswer extends Interruption {}

export interface Reply {
  /** 200, or 206 or 416 in answer to a range. */
  status: number;
  /** Where in the file the body starts. */
  offset: number;
  /** Of the whole file. */
  sizeBytes: number | undefined;
  /** An ETag or a date that changes whenever the file does. */
  validator: string | undefined;
  body: AsyncIterable<Buffer>;
  close(): void;
}

type Header = (name: string) => string | undefined;

function validatorOf(header: Header): string | undefined {
  const [tag, modified] = [header("etag"), header("last-modified")];
  if (tag && !tag.startsWith("W/")) return tag;
  // A date counts whole seconds, so a file that was written just now can change again under the same one.
  return Date.parse(header("date") ?? "") - Date.parse(modified ?? "") >= 2000 ? modified : undefined;
}

function retryAfterMs(value = ""): number {
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0;
}

/** Only time spent waiting for the server counts as silence, not time that the reader takes. */
async function* watched(stream: Readable, signal: AbortSignal): AsyncGenerator<Buffer> {
  const giveUp = () => stream.destroy(new Error(`nothing came for ${SILENCE_SECONDS} s`));
  let timer = setTimeout(giveUp, SILENCE_SECONDS * 1000);
  try {
    for await (const chunk of stream) {
      clearTimeout(timer);
      yield chunk as Buffer;
      timer = setTimeout(giveUp, SILENCE_SECONDS * 1000);
    }
  } catch (error) {
    signal.throwIfAborted();
    throw new Interruption(`the transfer broke off (${messageOf(error)})`);
  } finally {
    clearTimeout(timer);
  }
}

export async function get(url: string, headers: Record<string, string>, signal: AbortSignal): Promise<Reply> {
  signal.throwIfAborted();
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, SILENCE_SECONDS * 1000);
  signal.addEventListener("abort", abort);
  const response = await axios()
    .get<Readable>(url, {
      // Checksums and ranges are those of the file as published, so no encoding may be added or undone.
      headers: {
        ...headers,
        Accept: "*/*",
        "Accept-Encoding": "identity",
        "User-Agent": "pulumi-private-cloud",
      },
      decompress: false,
      responseType: "stream",
      validateStatus: null,
      signal: controller.signal,
    })
    .catch((error: unknown) => {
      signal.removeEventListener("abort", abort);
      signal.throwIfAborted();
      const reason = controller.signal.aborted ? `no answer in ${SILENCE_SECONDS} s` : messageOf(error);
      if (!axios().isAxiosError(error) || !/CERT|SIGNATURE/.test(error.code ?? ""))
        throw new NoAnswer(reason);
      throw new SourceError(
        `Cannot fetch ${redactUrl(url)}: ${reason}. To trust a CA, set NODE_EXTRA_CA_CERTS.`,
      );
    })
    .finally(() => clearTimeout(timer));

  const { status, data } = response;
  // An error that comes before the body is read is thrown by the first read.
  data.on("error", () => undefined);
  const close = () => {
    signal.removeEventListener("abort", abort);
    if (!data.readableEnded) abort();
    data.destroy();
  };
  const header: Header = (name) => {
    const value: unknown = response.headers[name];
    return typeof value === "string" ? value : undefined;
  };
  if (status !== 200 && !("Range" in headers && (status === 206 || status === 416))) {
    close();
    const answer = `the server answered ${status} ${response.statusText}`.trim();
    if (PASSING_STATUSES.has(status)) throw new Interruption(answer, retryAfterMs(header("retry-after")));
    const advice = status === 401 || status === 403 ? "the URL's credentials" : "the URL";
    throw new SourceError(`Cannot fetch ${redactUrl(url)}: ${answer}. Check ${advice}.`);
  }
  const [, start, total] = /^bytes (\d+)-\d+\/(\d+)?/.exec(header("content-range") ?? "") ?? [];
  const size = status === 200 ? header("content-length") : total;
  return {
    status,
    offset: status === 200 ? 0 : Number(start),
    sizeBytes: size === undefined ? undefined : Number(size),
    validator: validatorOf(header),
    body: watched(data, signal),
    close,
  };
}

/** Repeats `attempt` after an `Interruption`. One that gets `reached` further than ever starts the count anew. */
export async function persist<T>(
  url: string,
  operation: Operation,
  attempt: () => Promise<T>,
  reached: () => number = () => 0,
): Promise<T> {
  let furthest = reached();
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Interruption)) throw error;
      if (reached() > furthest) [furthest, failures] = [reached(), 0];
      const problem = `Cannot fetch ${redactUrl(url)}: ${error.message}`;
      const Failure = error instanceof NoAnswer ? UnreachableError : SourceError;
      if (failures >= ATTEMPTS) throw new Failure(`${problem}. Tried ${ATTEMPTS} times.`);
      operation.progress(`${problem}; trying again`);
      const pause = Math.max(100 * 2 ** failures * (0.5 + Math.random() / 2), error.retryAfterMs);
      await sleep(Math.min(pause, 60_000), undefined, { signal: operation.signal });
    }
  }
}

export interface Start {
  bytes: Buffer;
  /** `bytes` is all of the file. */
  whole: boolean;
  sizeBytes: number | undefined;
}

/** Reads a file until more than `limit` bytes have come, and hangs up. */
export function readStart(url: string, limit: number, operation: Operation): Promise<Start> {
  return persist(url, operation, async () => {
    const reply = await get(url, {}, operation.signal);
    try {
      const chunks: Buffer[] = [];
      let length = 0;
      for await (const chunk of reply.body) {
        chunks.push(chunk);
        if ((length += chunk.length) > limit) break;
      }
      const whole = length <= limit;
      return { bytes: Buffer.concat(chunks), whole, sizeBytes: whole ? length : reply.sizeBytes };
    } finally {
      reply.close();
    }
  });
}
