/** The VM's memory. libvirt gives every size back in KiB. */
import { InputError } from "../../../lifecycle/errors";
import {
  attributeAt,
  element,
  ensure,
  find,
  findAll,
  put,
  textOf,
  setAttributes,
  textAt,
  type XmlElement,
} from "../../xml";
import { calls, LIVE } from "../api";
import type { LiveAction } from "../hotplug";
import { readMetadata } from "../metadata";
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

/** libvirt's units: `KB` is a power of 1000, and `K` and `KiB` are powers of 1024. */
function bytesOf(size: string | undefined, unit = "KiB"): number {
  const power = "bkmgtpe".indexOf(unit.charAt(0).toLowerCase());
  return Number(size) * (/^.b$/i.test(unit) ? 1000 : 1024) ** power;
}

/** With NUMA cells, libvirt ignores `<memory>`, and adds up the cells and the memory devices. */
export function numaMiB(domain: XmlElement): number | undefined {
  const cells = findAll(domain, "cpu/numa/cell").map(({ attributes }) =>
    bytesOf(attributes.memory, attributes.unit),
  );
  const devices = findAll(domain, "devices/memory/target/size").map((size) =>
    bytesOf(textOf(size), size.attributes.unit),
  );
  return cells.length > 0 ? [...cells, ...devices].reduce((sum, bytes) => sum + bytes) / 2 ** 20 : undefined;
}

/** The error for more memory than the NUMA cells hold, which libvirt would cut down in silence. */
export function numaShortfall(domain: XmlElement, memoryMiB = 0): InputError | undefined {
  const limit = numaMiB(domain);
  if (limit === undefined || !(memoryMiB > limit)) return undefined;
  return new InputError(
    "memoryMiB",
    `${memoryMiB} is more than the ${Math.floor(limit)} MiB of the VM's NUMA cells, which decide its memory. ` +
      "Lower it, or make the cells add up to it in extraXml: <cpu><numa><cell id='0' memory='…' unit='MiB'/></numa></cpu>.",
  );
}

/** Refuses a change that takes the memory past the cells. A new VM with the default memory gets theirs. */
export function fitMemoryToNuma(domain: XmlElement, before: XmlElement, { inputs, changed }: Desired): void {
  const error = numaShortfall(domain, inputs.memoryMiB);
  if (!error) return;
  if (readMetadata(before)?.incomplete && inputs.memoryMiB === DEFAULT_MEMORY_MIB) {
    put(domain, element("currentMemory", { unit: "KiB" }, Math.floor((numaMiB(domain) ?? 0) * 1024)));
  } else if (changed?.has("memoryMiB") || !numaShortfall(before, inputs.memoryMiB)) throw error;
}

const balloon = (kib: number): LiveAction => ({
  send: (vm) => vm.call(calls.setMemory, { kib, flags: LIVE }),
  guest: { task: "resize its memory", isDone: (live) => currentKiB(live) === kib },
});

export const memoryXml: XmlMapping = {
  read: (domain) => ({ memoryMiB: currentKiB(domain) / 1024 }),
  matches: (domain, desired) =>
    currentKiB(domain) === desiredKiB(desired) && !unexpectedMaxMiB(domain, desired.imported),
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
