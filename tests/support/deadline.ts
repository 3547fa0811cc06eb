/**
 * Makes a provider's deadline pass at a chosen moment. A short timeout would race the work that comes before
 * that moment, and lose on a busy machine.
 */
import assert from "node:assert/strict";
import { mock } from "node:test";

/** The timeout to give the operation. Nothing else waits this long, which tells its timer from the others. */
export const TIMEOUT_SECONDS = 119;
export const TIMEOUT = `${TIMEOUT_SECONDS}s`;

/**
 * Runs `work`, which gets a function that makes the deadline pass now.
 * @param otherSeconds A later deadline of the same call, which passes too if it has been set.
 */
export async function withDeadline<T>(work: (expire: () => void) => Promise<T>, otherSeconds?: number) {
  const { setTimeout } = globalThis;
  const expiries: (() => void)[] = [];
  const spy = mock.method(globalThis, "setTimeout", (callback, ms, ...values) => {
    if ([TIMEOUT_SECONDS, otherSeconds].includes(ms / 1000)) expiries.push(() => callback(...values));
    return setTimeout(callback, ms, ...values);
  });
  try {
    return await work(() => {
      assert.ok(expiries.length > 0, `the provider has set no timer of ${TIMEOUT_SECONDS} s`);
      for (const expire of expiries.splice(0)) expire();
    });
  } finally {
    spy.mock.restore();
  }
}
