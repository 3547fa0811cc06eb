/** The one poller. What "ready" means is a pure function of what the service last said. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Operation } from "./operation";

export type Progress =
  { state: "done" } | { state: "pending"; status: string } | { state: "failed"; reason: string };

export const done = (): Progress => ({ state: "done" });
/** `status` shows on the resource's row, and in the error if the deadline passes. */
export const pending = (status: string): Progress => ({ state: "pending", status });
export const failed = (reason: string): Progress => ({ state: "failed", reason });

/** The pause before the next look: the end is noticed within a quarter second, or 4 % of the wait. */
export function pauseAfter(elapsedMs: number): number {
  return Math.min(Math.max(elapsedMs < 2000 ? 100 : 250, elapsedMs * 0.04), 10_000);
}

/** However many resources wait, together they look under 20 times a second. */
const SPACING_MS = 55;
let nextTurn = 0;

async function takeTurn(signal: AbortSignal): Promise<void> {
  const now = performance.now();
  const turn = Math.max(now, nextTurn);
  nextTurn = turn + SPACING_MS;
  if (turn > now) await sleep(turn - now, undefined, { signal });
}

/** Returns the first answer that `judge` calls done. */
export async function waitFor<T>(
  look: () => Promise<T>,
  judge: (answer: T) => Progress,
  operation: Operation,
): Promise<T> {
  const started = performance.now();
  for (;;) {
    const answer = await look();
    const progress = judge(answer);
    if (progress.state === "done") return answer;
    if (progress.state === "failed") throw new Error(progress.reason);
    operation.progress(progress.status);
    await sleep(pauseAfter(performance.now() - started), undefined, { signal: operation.signal });
    await takeTurn(operation.signal);
  }
}
