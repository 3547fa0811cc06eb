/** GET requests to the servers that publish images. */
import { ConnectionError, readBody, request, type Response, retryAfterMs } from "../http";
import { messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { retry } from "../lifecycle/retry";
import { inMemory } from "./bytes";
import { decompressStart } from "./compression";
import { type Encoding, encodingIn, isApplied } from "./encoding";
import { redactUrl, SourceError } from "./source";

const TIMEOUT_SECONDS = 60;
const ATTEMPTS = 5;
const MAX_RETRY_AFTER_MS = 60_000;
const TEMPORARY_STATUSES = [408, 429, 500, 502, 503, 504];

/** The server answered, and another attempt may go better. */
export class TemporaryError extends Error {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** Every attempt failed in a way that may pass. */
export class UnavailableError extends SourceError {}

/** No server answered at all, which may be different from another machine. */
export class UnreachableError extends UnavailableError {}

/** Its status is 200, or 206 or 416 in answer to a range. */
export interface FileResponse extends Response {
  /** Where in the file the body starts. */
  offset: number;
  /** Of the whole file. */
  sizeBytes: number | undefined;
  /** An ETag or a date that changes whenever the file does. */
  validator: string | undefined;
  /** The body, its offset and its size are those of the encoded file. */
  encoding: Encoding | undefined;
}

function validatorOf({ etag, date, "last-modified": modified }: Response["headers"]): string | undefined {
  if (etag && !etag.startsWith("W/")) return etag;
  // A date counts whole seconds, so a file that was written just now can change again under the same one.
  return Date.parse(date ?? "") - Date.parse(modified ?? "") >= 2000 ? modified : undefined;
}

async function* bodyOf({ body }: Response): AsyncGenerator<Buffer> {
  try {
    yield* body;
  } catch (error) {
    if (!(error instanceof ConnectionError)) throw error;
    throw new TemporaryError(`the transfer broke off (${error.message})`);
  }
}

const cannotFetch = (url: string, reason: string) => `Cannot fetch ${redactUrl(url)}: ${reason}`;

export async function get(
  url: string,
  range: Record<string, string>,
  signal: AbortSignal,
): Promise<FileResponse> {
  const response = await request({
    url: new URL(url),
    // Ranges count the bytes as they are sent, so an encoding that comes all the same is undone later.
    headers: { ...range, "accept-encoding": "identity" },
    followRedirects: true,
    timeoutSeconds: TIMEOUT_SECONDS,
    stream: true,
    signal,
  }).catch((error: unknown) => {
    if (!(error instanceof ConnectionError && error.isUntrustedCertificate)) throw error;
    throw new SourceError(
      `${cannotFetch(url, error.message)}. To trust a CA, set NODE_EXTRA_CA_CERTS, or add it to the system's.`,
    );
  });
  const { status, headers } = response;
  if (status !== 200 && !("range" in range && (status === 206 || status === 416))) {
    response.close();
    const answer = `the server answered ${status} ${response.statusText}`.trim();
    if (TEMPORARY_STATUSES.includes(status)) throw new TemporaryError(answer, retryAfterMs(headers));
    const advice = status === 401 || status === 403 ? "the URL's credentials" : "the URL";
    throw new SourceError(`${cannotFetch(url, answer)}. Check ${advice}.`);
  }
  const [, start, total] = /^bytes (\d+)-\d+\/(\d+)?/.exec(headers["content-range"] ?? "") ?? [];
  const size = status === 200 ? headers["content-length"] : total;
  return {
    ...response,
    body: bodyOf(response),
    offset: status === 200 ? 0 : Number(start),
    sizeBytes: size === undefined ? undefined : Number(size),
    validator: validatorOf(headers),
    encoding: encodingIn(headers["content-encoding"]),
  };
}

const isTemporary = (error: unknown) => error instanceof TemporaryError || error instanceof ConnectionError;

/** Only the attempts since `bytesReceived` last reached a new high count towards the limit. */
export async function withRetries<T>(
  url: string,
  operation: Operation,
  work: () => Promise<T>,
  bytesReceived: () => number = () => 0,
): Promise<T> {
  let best = { bytes: bytesReceived(), attempt: 0 };
  try {
    return await retry(work, {
      signal: operation.signal,
      attempts: Infinity,
      retryIf(error, attempt) {
        if (bytesReceived() > best.bytes) best = { bytes: bytesReceived(), attempt };
        return isTemporary(error) && attempt - best.attempt < ATTEMPTS;
      },
      delayMs: (error) =>
        error instanceof TemporaryError ? Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS) : 0,
      maxPauseMs: 1000,
      onRetry: (error) => operation.progress(`${cannotFetch(url, messageOf(error))}; trying again`),
    });
  } catch (error) {
    if (!isTemporary(error)) throw error;
    const message = `${cannotFetch(url, error.message)}. Tried ${ATTEMPTS} times.`;
    throw error instanceof ConnectionError ? new UnreachableError(message) : new UnavailableError(message);
  }
}

export interface Start {
  bytes: Buffer;
  complete: boolean;
  /** Of the whole file. */
  sizeBytes: number | undefined;
  /** The encoding that was undone. */
  encoding?: Encoding;
}

/** Reads a file until more than `maxBytes` have come. */
export function readStart(url: string, maxBytes: number, operation: Operation): Promise<Start> {
  return withRetries(url, operation, async () => {
    const { body, encoding, sizeBytes } = await get(url, {}, operation.signal);
    const sent = await readBody(body, maxBytes);
    if (!encoding || !(await isApplied(encoding, url, inMemory(sent.bytes))))
      return { ...sent, sizeBytes: sent.complete ? sent.bytes.length : sizeBytes };
    const { bytes, complete } = await decompressStart(inMemory(sent.bytes), encoding, maxBytes);
    if (sent.complete && !complete && bytes.length <= maxBytes)
      throw new TemporaryError(`its ${encoding} Content-Encoding is damaged`);
    const isWhole = complete && sent.complete;
    return { bytes, complete: isWhole, sizeBytes: isWhole ? bytes.length : undefined, encoding };
  });
}
