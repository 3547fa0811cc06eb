import pLimit from "p-limit";
import type { Vm } from "../domain/api";
import { waitUntilIdle } from "./api";

const locks = new Map<string, pLimit.Limit>();

/** libvirt does one job on a VM at a time, and fails the next after 30 s of waiting. */
export function whenIdle<T>(vm: Vm, work: () => Promise<T>): Promise<T> {
  const lock = locks.get(vm.uuid) ?? pLimit(1);
  locks.set(vm.uuid, lock);
  return lock(() => waitUntilIdle(vm).then(work));
}
