import pLimit from "p-limit";
import type { StackApi } from "../api";

const locks = new Map<string, pLimit.Limit>();

/** Of two snapshots asked for at once, Heat abandons one, which then stays IN_PROGRESS and cannot be deleted. */
export function withStackLock<T>({ id }: StackApi, work: () => Promise<T>): Promise<T> {
  const lock = locks.get(id) ?? pLimit(1);
  locks.set(id, lock);
  return lock(work);
}
