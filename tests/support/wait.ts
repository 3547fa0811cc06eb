/** Every wait in a test goes through here, so that it has a deadline and says what it waited for. */
import { type EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** Far more than a busy machine needs: a deadline is there to explain a hang, not to measure speed. */
export const DEADLINE_SECONDS = 180;

/** Settles as `promise` does, or fails with "Gave up after N s of waiting until `what`". */
export async function within<T>(what: string, promise: PromiseLike<T>, seconds = DEADLINE_SECONDS) {
  // Made now, so that its stack has the test's line.
  const error = new Error(`Gave up after ${seconds} s of waiting until ${what}`);
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => (timer = setTimeout(reject, seconds * 1000, error)));
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Polls, less often as time passes, and returns the first truthy answer. */
export async function until<T>(what: string, check: () => T | Promise<T>, seconds = DEADLINE_SECONDS) {
  const started = performance.now();
  let waiting = true;
  const poll = async () => {
    while (waiting) {
      const answer = await check();
      if (answer) return answer;
      await sleep(Math.min(20 + (performance.now() - started) / 4, 1000));
    }
  };
  try {
    return (await within(what, poll(), seconds))!;
  } finally {
    waiting = false;
  }
}

/** The arguments of the next such event. */
export function untilEvent(what: string, emitter: EventEmitter, event: string, seconds?: number) {
  return within(what, once(emitter, event), seconds);
}
