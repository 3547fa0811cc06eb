/** The one retry policy: pauses that double, and vary so that resources which failed together do not return together. */
import { setTimeout as sleep } from "node:timers/promises";
import { operation } from "retry";
import { untilAborted } from "./abort";

export const MAX_ATTEMPTS = 4;
const FIRST_PAUSE_MS = 125;
const MAX_PAUSE_MS = 15_000;

export interface RetryOptions {
  /** Ends a pause, and prevents further attempts. An attempt that is running must watch the signal itself. */
  signal: AbortSignal | undefined;
  /** Counting the first. With `Infinity`, only `retryIf` and the signal end it. @default MAX_ATTEMPTS */
  attempts?: number;
  /** Whether the error is worth another attempt. */
  retryIf: (error: unknown, attempt: number) => boolean;
  /** Added to the pause, such as a server's `Retry-After`. */
  delayMs?: (error: unknown, attempt: number) => number;
  /** The pauses stop growing between half of this and this. @default 15 s */
  maxPauseMs?: number;
  /** Called before each pause. */
  onRetry?: (error: unknown) => void;
}

/** Returns the first result of `work`, or throws its last error as it is. Attempts count from 1. */
export function retry<T>(work: (attempt: number) => Promise<T>, options: RetryOptions): Promise<T> {
  const { signal, attempts = MAX_ATTEMPTS, retryIf, delayMs, onRetry, maxPauseMs = MAX_PAUSE_MS } = options;
  // The library randomizes a pause before it applies the limit, so the limit must vary too.
  const maxTimeout = (maxPauseMs * (1 + Math.random())) / 2;
  const pauses = operation({
    forever: true,
    randomize: true,
    minTimeout: Math.min(FIRST_PAUSE_MS, maxTimeout),
    maxTimeout,
  });
  return new Promise((resolve, reject) => {
    let resume = () => undefined as void;
    const run = async (attempt: number) => {
      try {
        resolve(await work(attempt));
      } catch (error) {
        if (attempt >= attempts || !retryIf(error, attempt)) throw error;
        onRetry?.(error);
        if (delayMs) await untilAborted(sleep(delayMs(error, attempt), undefined, { signal }), signal);
        pauses.retry(error as Error);
        await untilAborted(new Promise<void>((wake) => (resume = wake)), signal);
      }
    };
    pauses.attempt((attempt) => {
      resume();
      run(attempt).catch((error: Error) => {
        pauses.stop();
        reject(error);
      });
    });
  });
}
