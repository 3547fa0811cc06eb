/** Queries about a whole host, which would otherwise run once for every resource on it. */
import { untilAborted } from "../lifecycle/abort";
import type { Host } from "./host";

interface Batch<T> {
  result: Promise<T>;
  waiting: number;
  cancel: AbortController;
}

interface Queue<T> {
  /** The batch that has yet to start. */
  next?: Batch<T>;
  end: Promise<unknown>;
}

/**
 * Callers that arrive while the query is running share its next run. So a result is never older than the call
 * for it, and is as safe to act on as one of the caller's own. Do not edit it.
 */
export function coalesced<T>(query: (host: Host) => Promise<T>): (host: Host) => Promise<T> {
  const queues = new Map<string, Queue<T>>();

  function schedule(host: Host, queue: Queue<T>): Batch<T> {
    const cancel = new AbortController();
    const result = queue.end.then(() => {
      if (queue.next?.result === result) queue.next = undefined;
      cancel.signal.throwIfAborted();
      return query(host.withSignal(cancel.signal));
    });
    queue.end = Promise.allSettled([result]).then(() => undefined);
    return { result, waiting: 0, cancel };
  }

  return async (host) => {
    const key = JSON.stringify([host.uri, host.location.key]);
    const queue = queues.get(key) ?? { end: Promise.resolve() };
    queues.set(key, queue);
    const batch = (queue.next ??= schedule(host, queue));
    batch.waiting++;
    try {
      return await untilAborted(batch.result, host.operation.signal);
    } finally {
      // A batch follows nobody's deadline, so it has to end with its last caller.
      if (--batch.waiting === 0) {
        batch.cancel.abort();
        if (queue.next === batch) queue.next = undefined;
      }
    }
  };
}
