import type { Reply } from "../errors";

export interface Endpoint {
  type: string;
  name?: string;
  /** Keystone v2.0 does not give it. */
  serviceId?: string;
  interface: string;
  region?: string;
  url: string;
}

export interface Token {
  id: string;
  /** When to get the next one, by this machine's clock. */
  renewAt: number;
  userId: string;
  project?: { id: string; name?: string };
  catalog: Endpoint[];
}

const MARGIN_MS = 5 * 60_000;

/** The lifetime is measured on the server's clock, so that a wrong clock here does no harm. */
export function renewalTime(
  expires: string | undefined,
  { headers }: Pick<Reply<unknown>, "headers">,
): number {
  const zoned = /(Z|[+-]\d\d:?\d\d)$/.test(expires ?? "") ? expires : `${expires}Z`;
  const lifetime = Date.parse(zoned ?? "") - (Date.parse(headers.date ?? "") || Date.now());
  return Number.isNaN(lifetime) ? Infinity : Date.now() + Math.max(lifetime - MARGIN_MS, lifetime / 2);
}

export function notKeystone(url: string): Error {
  return new Error(`${url} did not answer with a token. Check that auth_url is the address of Keystone.`);
}
