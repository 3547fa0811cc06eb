/** When a failed request may be sent again, and after how long. */

/** The service did nothing, may have acted, or will answer the same next time. */
export type Outcome = "untouched" | "uncertain" | "final";

export function outcomeOfStatus(status: number): Outcome {
  if (status === 429) return "untouched";
  // Some proxies answer 503 when the service drops the connection, which may be after it acted.
  return [502, 503, 504].includes(status) ? "uncertain" : "final";
}

export const isCertificateFault = (code: string): boolean =>
  /CERT|UNABLE_TO_|INVALID_(CA|PURPOSE)/.test(code);

export function outcomeOfFault(code: string): Outcome {
  if (isCertificateFault(code) || /^(ERR_SSL|ERR_INVALID|EPROTO|ENOTFOUND|TOO_LARGE)/.test(code))
    return "final";
  return ["ECONNREFUSED", "EAI_AGAIN"].includes(code) ? "untouched" : "uncertain";
}

/** `Retry-After` is a number of seconds, or a date by the server's clock. */
export function askedPauseMs(headers: Record<string, string | undefined>): number {
  const asked = headers["retry-after"]?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(asked)) return Number(asked) * 1000;
  return Math.max(Date.parse(asked) - (Date.parse(headers.date ?? "") || Date.now()), 0) || 0;
}

/** Doubles from a quarter second. The random half keeps resources that failed together from returning together. */
export function backOffMs(retries: number, random = Math.random()): number {
  return (Math.min(250 * 2 ** retries, 15_000) * (1 + random)) / 2;
}
