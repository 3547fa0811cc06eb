/** The VM's memory. libvirt gives every size back in KiB. */
import { attributeAt, element, ensure, find, put, setAttributes, textAt, type XmlElement } from "../../xml";
import { calls, LIVE } from "../api";
import type { LiveAction } from "../hotplug";
import type { Desired, XmlMapping } from "./mapping";

export const DEFAULT_MEMORY_MIB = 1024;

const maxKiB = (domain: XmlElement) => Number(textAt(domain, "memory") ?? 0);
const currentKiB = (domain: XmlElement): number => Number(textAt(domain, "currentMemory") ?? maxKiB(domain));
const desiredKiB = ({ inputs }: Desired) => (inputs.memoryMiB ?? DEFAULT_MEMORY_MIB) * 1024;

/**
 * A maximum above the memory, which `memoryMiB` alone cannot show. We never define one, but libvirt works
 * it out from NUMA cells.
 */
export function unexpectedMaxMiB(domain: XmlElement, imported: boolean): number | undefined {
  const isExpected = maxKiB(domain) === currentKiB(domain) || imported || find(domain, "cpu/numa");
  return isExpected ? undefined : maxKiB(domain) / 1024;
}

const balloon = (kib: number): LiveAction => ({
  send: (vm) => vm.call(calls.setMemory, { kib, flags: LIVE }),
  guest: { task: "resize its memory", isDone: (live) => currentKiB(live) === kib },
});

export const memoryXml: XmlMapping = {
  read: (domain) => ({ memoryMiB: currentKiB(domain) / 1024 }),
  matches: (domain, desired) =>
    currentKiB(domain) === desiredKiB(desired) && (maxKiB(domain) === currentKiB(domain) || desired.imported),
  matchesLive: (live, desired) => currentKiB(live) === desiredKiB(desired),
  write(domain, desired) {
    const headroom = desired.imported && maxKiB(domain) > currentKiB(domain) ? maxKiB(domain) : 0;
    const memory = ensure(domain, "memory");
    setAttributes(memory, { unit: "KiB" });
    memory.children = [String(Math.max(desiredKiB(desired), headroom))];
    put(domain, element("currentMemory", { unit: "KiB" }, desiredKiB(desired)));
  },
  hotplug(live, _defined, desired) {
    const kib = desiredKiB(desired);
    const hasBalloon = attributeAt(live, "devices/memballoon", "model")?.startsWith("virtio");
    if (!hasBalloon || kib > maxKiB(live)) return undefined;
    return [{ action: balloon(kib), undo: balloon(currentKiB(live)) }];
  },
};
