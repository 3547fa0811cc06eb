/** One error class for the many shapes of the services' errors, and what an error says about sending again. */
import { STATUS_CODES } from "node:http";
import { ConnectionError, type Response, retryAfterMs } from "../http";
import { isRecord } from "../lifecycle/paths";

export interface Reply<T> extends Pick<Response, "status" | "headers"> {
  body: T;
}

const MAX_PAGE_LENGTH = 500;

/** Keystone and Heat have `error`, Neutron `NeutronError`, Nova a key for each status, and Zun a list. */
function messageIn(body: unknown): string | undefined {
  if (Array.isArray(body)) return body.map(messageIn).find(Boolean);
  if (!isRecord(body)) return undefined;
  const nested = Object.values(body).map(messageIn);
  const own = [body.message, body.detail, body.faultstring, body.description, body.error_description];
  return [...nested, ...own, body.error, body.explanation, body.title].find(
    (text): text is string => typeof text === "string" && text !== "",
  );
}

const ENTITIES: Record<string, string> = { quot: '"', "#x27": "'", "#39": "'", lt: "<", gt: ">", amp: "&" };

/** Glance writes HTML into its JSON messages, and a proxy sends whole pages. */
function withoutMarkup(text: string): string {
  if (!/<(br|html|body|h1)\b/i.test(text)) return text.trim();
  return text
    .replace(/<(head|style|script)\b.*?<\/\1>|<[^<>]*>/gis, " ")
    .replace(/&(quot|#x27|#39|lt|gt|amp);/g, (all, name: string) => ENTITIES[name] ?? all)
    .replace(/\s+/g, " ")
    .trim();
}

export function requestIdOf({ headers }: Reply<unknown>): string | undefined {
  return headers["x-openstack-request-id"] ?? headers["x-compute-request-id"];
}

export class HttpError extends Error {
  readonly status: number;
  /** The server's own message. */
  readonly detail: string;
  readonly body: unknown;
  readonly retryAfterMs: number;
  /** The service itself answered. A proxy's 404 says nothing about an object. */
  readonly fromService: boolean;

  /** @param call Such as `Nova: GET https://…/servers`. */
  constructor(call: string, reply: Reply<unknown>) {
    const { status, body } = reply;
    const detail = withoutMarkup(typeof body === "string" ? body : (messageIn(body) ?? ""));
    const requestId = requestIdOf(reply);
    // A service's message is never cut, since half of a secret that it quotes would not be recognised and hidden.
    const shown = typeof body === "string" && !requestId ? detail.slice(0, MAX_PAGE_LENGTH) : detail;
    super(
      `${call} answered ${status} ${STATUS_CODES[status] ?? ""}`.trim() +
        (shown ? `: ${shown}` : "") +
        (requestId ? ` (request ${requestId})` : ""),
    );
    this.status = status;
    this.detail = detail;
    this.body = body;
    this.retryAfterMs = retryAfterMs(reply.headers);
    this.fromService =
      requestId !== undefined || (isRecord(body) && Object.values(body).some(isServiceError));
  }
}

/** A gateway's JSON error is flat, where a service's is wrapped in an object or a list. */
function isServiceError(value: unknown): boolean {
  return typeof value === "object" && messageIn(value) !== undefined;
}

/** A 404 counts only when it comes from the service itself. */
export function hasStatus(error: unknown, ...statuses: number[]): error is HttpError {
  return (
    error instanceof HttpError &&
    statuses.includes(error.status) &&
    (error.status !== 404 || error.fromService)
  );
}

/** Whether the service did nothing, may have acted, or will answer the same next time. */
export function outcomeOf(error: unknown): "not processed" | "uncertain" | "final" {
  if (hasStatus(error, 429)) return "not processed";
  // Some proxies answer 503 when the service drops the connection, which may be after it acted.
  if (hasStatus(error, 502, 503, 504)) return "uncertain";
  if (!(error instanceof ConnectionError) || error.isUntrustedCertificate) return "final";
  if (/^(ERR_SSL|ERR_INVALID|EPROTO|ENOTFOUND|TOO_LARGE)/.test(error.code)) return "final";
  return ["ECONNREFUSED", "EAI_AGAIN"].includes(error.code) ? "not processed" : "uncertain";
}

/** The same error, with the call that failed and what to do about it. */
export function withAdvice(call: string, error: ConnectionError, ifUnreachable: string): ConnectionError {
  const failed = (advice = "") =>
    new ConnectionError(`${call} failed: ${error.message}. ${advice}`.trim(), error.code);
  if (/ALERT/.test(error.code))
    return failed("If the server wants a client certificate, set clientCert and clientKey.");
  if (error.isUntrustedCertificate) {
    return failed(
      "Give the cloud's CA as caCert (cacert in clouds.yaml, or OS_CACERT), or set insecure to skip the check.",
    );
  }
  // Node names the system call that failed. A firewall that drops packets shows as silence.
  return /^(connect|getaddrinfo|no reply) /.test(error.message) ? failed(ifUnreachable) : failed();
}
