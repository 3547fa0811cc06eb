/** Sizes in messages, and the limit on them. */
import type { Operation } from "../lifecycle/operation";
import { SourceError } from "./source";

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const amount = (bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1);
  return `${amount} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** Returns a function that shows how many bytes are done, a few times a second at most. */
export function meter(operation: Operation, verb: string, total: number | undefined): (done: number) => void {
  let shownAt = -Infinity;
  return (done) => {
    if (performance.now() - shownAt < 250 && done !== total) return;
    shownAt = performance.now();
    const share = total ? ` of ${formatBytes(total)} (${Math.floor((100 * done) / total)}%)` : "";
    operation.progress(`${verb} ${formatBytes(done)}${share}`);
  };
}

export class TooLargeError extends SourceError {}

const LIMIT_VARIABLE = "PULUMI_PRIVATE_CLOUD_MAX_IMAGE_GIB";

/** Returns a function that refuses a size past the limit, which stops an endless download or expansion. */
export function sizeLimit(label: string): (bytes: number) => void {
  const limit = Number(process.env[LIMIT_VARIABLE] || 1024) * 2 ** 30;
  if (!(limit > 0)) throw new SourceError(`${LIMIT_VARIABLE} must be a number of GiB above zero.`);
  return (bytes) => {
    if (bytes <= limit) return;
    throw new TooLargeError(
      `${label} is larger than ${formatBytes(limit)}. To allow it, raise ${LIMIT_VARIABLE}.`,
    );
  };
}
