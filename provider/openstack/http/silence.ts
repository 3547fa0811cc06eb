import type { Readable } from "node:stream";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Glance answers an upload only once its store has all of it. */
const STORING_FACTOR = 10;

/** Calls `giveUp` when the server has neither answered nor taken more of `upload`. Returns how to stop. */
export function watchForSilence(
  seconds: number,
  upload: Readable | undefined,
  giveUp: (what: string) => void,
): () => void {
  const after = (wait: number, act: () => void) => setTimeout(act, Math.min(wait * 1000, LONGEST_TIMER_MS));
  const awaitReply = (wait: number) => after(wait, () => giveUp(`no reply in ${wait} s`));
  // A body that flows is waiting for its own source, which is no fault of the server's.
  const checkUpload = (): unknown =>
    upload?.readableFlowing ? timer.refresh() : giveUp(`it took no data for ${seconds} s`);
  let timer = upload ? after(seconds, checkUpload) : awaitReply(seconds);
  const onData = () => timer.refresh();
  const onEnd = () => {
    clearTimeout(timer);
    timer = awaitReply(seconds * STORING_FACTOR);
  };
  // Paused first, or listening would start the flow before the request is there to take it.
  upload?.pause().on("data", onData).once("end", onEnd);
  return () => {
    upload?.off("data", onData).off("end", onEnd);
    clearTimeout(timer);
  };
}
