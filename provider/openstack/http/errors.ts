/** Makes one kind of error of the many shapes in which the services refuse. */
import { STATUS_CODES } from "node:http";
import { isRecord } from "../../lifecycle/paths";
import type { Reply } from "./exchange";

const LONGEST_PAGE = 500;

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
  readonly requestId?: string;
  /** The service itself answered. A proxy's 404 says nothing about an object. */
  readonly fromService: boolean;

  /** @param call Such as `Nova: GET https://…/servers`. */
  constructor(call: string, reply: Reply<unknown>) {
    const { status, body } = reply;
    const detail = withoutMarkup(typeof body === "string" ? body : (messageIn(body) ?? ""));
    const requestId = requestIdOf(reply);
    // A service's message is never cut, since half of a secret that it quotes would not be recognised and hidden.
    const shown = typeof body === "string" && !requestId ? detail.slice(0, LONGEST_PAGE) : detail;
    super(
      `${call} answered ${status} ${STATUS_CODES[status] ?? ""}`.trim() +
        (shown ? `: ${shown}` : "") +
        (requestId ? ` (request ${requestId})` : ""),
    );
    this.status = status;
    this.detail = detail;
    this.body = body;
    this.requestId = requestId;
    this.fromService = requestId !== undefined || (isRecord(body) && Object.values(body).some(isFault));
  }
}

/** A gateway's JSON error is flat, where a service's is wrapped in an object or a list. */
function isFault(value: unknown): boolean {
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
