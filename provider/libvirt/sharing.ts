/** Questions about a whole host, which would otherwise be asked once for every resource on it. */
import type { Host } from "./host";
import { untilAborted } from "../lifecycle/abort";

interface Round<T> {
  answer: Promise<T>;
  waiting: number;
  abandon: AbortController;
}

interface Line<T> {
  /** The round that has yet to start. */
  next?: Round<T>;
  end: Promise<unknown>;
}

/**
 * Operations that ask while a round is under way share the next one. So an answer is never older than its
 * question, and is as safe to act on as one of the caller's own. Do not edit it.
 */
export function shared<T>(ask: (host: Host) => Promise<T>): (host: Host) => Promise<T> {
  const lines = new Map<string, Line<T>>();

  function schedule(host: Host, line: Line<T>): Round<T> {
    const abandon = new AbortController();
    const answer = line.end.then(() => {
      if (line.next?.answer === answer) line.next = undefined;
      abandon.signal.throwIfAborted();
      return ask(host.until(abandon.signal));
    });
    line.end = Promise.allSettled([answer]).then(() => undefined);
    return { answer, waiting: 0, abandon };
  }

  return async (host) => {
    const key = JSON.stringify([host.uri, host.location.key]);
    const line = lines.get(key) ?? { end: Promise.resolve() };
    lines.set(key, line);
    const round = (line.next ??= schedule(host, line));
    round.waiting++;
    try {
      return await untilAborted(round.answer, host.operation.signal);
    } finally {
      // A round follows nobody's deadline, so it has to end with the last who waits for it.
      if (--round.waiting === 0) {
        round.abandon.abort();
        if (line.next === round) line.next = undefined;
      }
    }
  };
}
