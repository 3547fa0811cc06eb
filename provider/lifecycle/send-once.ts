import { setTimeout as sleep } from "node:timers/promises";
import { UncertainError } from "./errors";
import type { Operation } from "./operation";
import { retry } from "./retry";

const SETTLE_MS = 500;

/**
 * Sends a request that must not take effect twice. After an `UncertainError` it is sent again only if
 * `findResult` shows that the service did not act on it.
 */
export function sendOnce<T>(
  send: () => Promise<T>,
  findResult: () => Promise<T | undefined>,
  { signal }: Operation,
): Promise<T> {
  let mayRepeat = false;
  const attemptOnce = async (attempt: number) => {
    mayRepeat = false;
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof UncertainError)) throw error;
      await sleep(SETTLE_MS * attempt, undefined, { signal });
      const result = await findResult().catch(() => Promise.reject(error));
      if (result !== undefined) return result;
      mayRepeat = true;
      throw error;
    }
  };
  return retry(attemptOnce, { signal, retryIf: () => mayRepeat });
}
