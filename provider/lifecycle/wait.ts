/** The one poller. What "ready" means is a pure function of what the service last said. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Operation } from "./operation";
import { type Listing, pauseWhileListed } from "./shared-listing";

export type Progress =
  { state: "done" } | { state: "pending"; status: string } | { state: "failed"; reason: string };

export const done = (): Progress => ({ state: "done" });
/** `status` shows on the resource's row, and in the error if the deadline passes. */
export const pending = (status: string): Progress => ({ state: "pending", status });
export const failed = (reason: string): Progress => ({ state: "failed", reason });

/** The pause before the next poll: the end is noticed within 0.1 s, or 3 % of the wait. */
export function pauseAfter(elapsedMs: number): number {
  return Math.min(Math.max(100, elapsedMs * 0.03), 10_000);
}

/** However many resources wait, together they send under 20 requests a second. */
const SPACING_MS = 55;
let nextRequestAt = 0;

/** By the operation's signal, which every copy of an operation shares. */
const requestsSent = new WeakMap<AbortSignal, number>();
const sentBy = (signal: AbortSignal) => requestsSent.get(signal) ?? 0;

/** A service's client calls this for each request, so that a poll of several requests counts as several. */
export function countRequest({ signal }: Operation): void {
  requestsSent.set(signal, sentBy(signal) + 1);
}

async function waitForRateLimit(count: number, signal: AbortSignal): Promise<void> {
  const now = performance.now();
  const sendAt = Math.max(now, nextRequestAt);
  nextRequestAt = sendAt + count * SPACING_MS;
  if (sendAt > now) await sleep(sendAt - now, undefined, { signal });
}

/**
 * Returns the first answer that `progressOf` calls done.
 * @param listingOf A listing that holds the object for as long as another poll would say the same.
 */
export async function waitFor<T>(
  poll: () => Promise<T>,
  progressOf: (answer: T) => Progress,
  operation: Operation,
  listingOf?: (answer: T) => Listing | undefined,
): Promise<T> {
  const { signal } = operation;
  const started = performance.now();
  let wasUnlisted = false;
  for (;;) {
    const sentBefore = sentBy(signal);
    const answer = await poll();
    const requests = Math.max(sentBy(signal) - sentBefore, 1);
    const progress = progressOf(answer);
    if (progress.state === "done") return answer;
    if (progress.state === "failed") throw new Error(progress.reason);
    operation.progress(progress.status);
    const pause = async () => {
      await sleep(pauseAfter(performance.now() - started), undefined, { signal });
      await waitForRateLimit(requests, signal);
    };
    const listing = listingOf?.(answer);
    if (listing) wasUnlisted = await pauseWhileListed(listing, !wasUnlisted, pause, signal);
    else await pause();
  }
}
