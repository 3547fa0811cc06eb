/** What went wrong with a request, and when it may be sent again. */

/** No whole, usable reply came. */
export class ConnectionError extends Error {
  /** @param code Node's, such as `ECONNREFUSED`, or one of ours, such as `NO_REPLY`. */
  constructor(
    message: string,
    readonly code: string,
  ) {
    super(message);
  }

  get isUntrustedCertificate(): boolean {
    return /CERT|UNABLE_TO_|INVALID_(CA|PURPOSE)/.test(this.code);
  }
}

/** `Retry-After` is a number of seconds, or a date by the server's clock. */
export function retryAfterMs(headers: Record<string, string | undefined>): number {
  const value = headers["retry-after"]?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value) * 1000;
  return Math.max(Date.parse(value) - (Date.parse(headers.date ?? "") || Date.now()), 0) || 0;
}
