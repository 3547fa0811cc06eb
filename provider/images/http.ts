/** GET requests to the servers that publish images. */
import { ConnectionError, readBody, request, type Response, retryAfterMs } from "../http";
import { messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { retry } from "../lifecycle/retry";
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

/** No server answered at all, which may be different from another machine. */
export class UnreachableError extends SourceError {}

/** Its status is 200, or 206 or 416 in answer to a range. */
export interface FileResponse extends Response {
  /** Where in the file the body starts. */
  offset: number;
  /** Of the whole file. */
  sizeBytes: number | undefined;
  /** An ETag or a date that changes whenever the file does. */
  validator: string | undefined;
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
    // Checksums and ranges are those of the file as published, so no encoding may be added or undone.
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
    throw error instanceof ConnectionError ? new UnreachableError(message) : new SourceError(message);
  }
}

/** Reads a file until more than `maxBytes` have come. `sizeBytes` is that of the whole file. */
export function readStart(url: string, maxBytes: number, operation: Operation) {
  return withRetries(url, operation, async () => {
    const response = await get(url, {}, operation.signal);
    const { bytes, complete } = await readBody(response.body, maxBytes);
    return { bytes, complete, sizeBytes: complete ? bytes.length : response.sizeBytes };
  });
}
