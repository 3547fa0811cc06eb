/** The machine, its processors and its memory. */
import { isDeepStrictEqual } from "node:util";
import { attributeAt, element, find, textAt, type XmlElement } from "../../xml";
import { DEFAULTS, type Inputs } from "../schema";
import { cpusIn } from "./cpuset";
import { dropNamed, ensure, put, setAttributes } from "./edit";
import type { Goal, Part } from "./part";
import { canonicalMachine, familyOf, isX86, platformOf, setMachine } from "./platform";

export const type: Part = {
  inputs: ["type"],
  holds: (domain, { inputs }) => inputs.type === undefined || inputs.type === platformOf(domain).type,
  describe: (domain) => ({ type: platformOf(domain).type as Inputs["type"] }),
  write: (domain, { inputs }) => setAttributes(domain, { type: inputs.type }),
};

export const machine: Part = {
  inputs: ["machine"],
  holds(domain, { inputs, capabilities }) {
    const { arch, machine } = platformOf(domain);
    if (inputs.machine === undefined || inputs.machine === machine) return true;
    // libvirt stores the version that an alias stood for, and a newer QEMU moves the alias on.
    const canonical = canonicalMachine(capabilities, arch, inputs.machine);
    return canonical !== undefined && familyOf(canonical) === familyOf(machine);
  },
  describe: (domain) => ({ machine: platformOf(domain).machine }),
  write: (domain, { inputs }) => setMachine(domain, inputs.machine ?? platformOf(domain).machine),
};

function vcpusOf(domain: XmlElement) {
  const most = Number(textAt(domain, "vcpu") ?? 1);
  return { count: Number(attributeAt(domain, "vcpu", "current") ?? most), most };
}

function wantedVcpus(domain: XmlElement, { inputs, imported }: Goal) {
  const now = vcpusOf(domain);
  const count = inputs.vcpus ?? now.count;
  const headroom = imported && now.most > now.count ? now.most : 0;
  return { count, most: inputs.maxVcpus ?? Math.max(count, headroom) };
}

export const vcpus: Part = {
  inputs: ["vcpus", "maxVcpus"],
  holds: (domain, goal) => isDeepStrictEqual(vcpusOf(domain), wantedVcpus(domain, goal)),
  describe(domain) {
    const { count, most } = vcpusOf(domain);
    return { vcpus: count, maxVcpus: most };
  },
  write(domain, goal) {
    const { count, most } = wantedVcpus(domain, goal);
    // Both of these have to add up to the counts.
    dropNamed(domain, "vcpus");
    const { sockets, dies, clusters, cores, threads } = find(domain, "cpu/topology")?.attributes ?? {};
    const product = [sockets, dies, clusters, cores, threads].reduce((all, one) => all * Number(one ?? 1), 1);
    if (product !== most && !goal.inputs.extraXml?.includes("<topology")) {
      dropNamed(find(domain, "cpu"), "topology");
    }
    const vcpu = ensure(domain, "vcpu");
    vcpu.children = [String(most)];
    setAttributes(vcpu, { current: count === most ? undefined : count });
  },
  steps(live, defined) {
    const [now, wanted] = [vcpusOf(live), vcpusOf(defined)];
    if (now.most !== wanted.most || wanted.count < now.count) return undefined;
    const to = ({ count }: typeof now) => ({ kind: "vcpus", count }) as const;
    return [{ input: "vcpus", action: to(wanted), undo: to(now) }];
  },
};

const cpusetOf = (domain: XmlElement) => attributeAt(domain, "vcpu", "cpuset");

export const cpuset: Part = {
  inputs: ["cpuset"],
  holds: (domain, { inputs }) =>
    isDeepStrictEqual(cpusIn(cpusetOf(domain) ?? ""), cpusIn(inputs.cpuset ?? "")),
  describe: (domain) => ({ cpuset: cpusetOf(domain) }),
  write(domain, { inputs }) {
    const vcpu = ensure(domain, "vcpu");
    setAttributes(vcpu, { placement: "static", cpuset: inputs.cpuset?.replaceAll(/\s/g, "") });
  },
  holdsLive: false,
  steps(live, defined, { inputs }) {
    // Pins of single CPUs outrank the set, and "all of them" cannot be told to a running VM.
    if (inputs.cpuset === undefined || find(defined, "cputune")) return undefined;
    const pin = (set: string) => ({ kind: "pin", cpus: cpusIn(set), vcpus: vcpusOf(live).count }) as const;
    const before = attributeAt(live, "cputune/emulatorpin", "cpuset") ?? cpusetOf(live);
    return [{ input: "cpuset", action: pin(inputs.cpuset), undo: before ? pin(before) : undefined }];
  },
};

const cpuModeOf = (domain: XmlElement) =>
  (attributeAt(domain, "cpu", "mode") ?? "custom") as Inputs["cpuMode"];

function wantedCpuMode(domain: XmlElement, { inputs, imported }: Goal): Inputs["cpuMode"] {
  if (inputs.cpuMode !== undefined || imported) return inputs.cpuMode ?? cpuModeOf(domain);
  const { type, arch } = platformOf(domain);
  if (type === "kvm") return "host-passthrough";
  // QEMU's basic model for aarch64 is a 32-bit processor.
  return isX86(arch) ? "custom" : "maximum";
}

export const cpuMode: Part = {
  inputs: ["cpuMode", "type"],
  holds: (domain, goal) => cpuModeOf(domain) === wantedCpuMode(domain, goal),
  describe: (domain) => ({ cpuMode: cpuModeOf(domain) }),
  write(domain, goal) {
    const mode = wantedCpuMode(domain, goal);
    const cpu = ensure(domain, "cpu");
    dropNamed(cpu, "model", "vendor", "cache");
    cpu.attributes = mode === "custom" ? {} : element("cpu", { mode }).attributes;
  },
  holdsLive: false,
};

/** libvirt gives every size back in KiB. */
function memoryOf(domain: XmlElement) {
  const most = Number(textAt(domain, "memory") ?? 0);
  return { kib: Number(textAt(domain, "currentMemory") ?? most), most };
}

export const currentMemoryKiB = (domain: XmlElement): number => memoryOf(domain).kib;

/**
 * A maximum above the memory, which `memoryMiB` alone cannot show. We never define one, but libvirt works
 * it out from NUMA cells.
 */
export function strayMaximumMiB(domain: XmlElement, imported: boolean): number | undefined {
  const { kib, most } = memoryOf(domain);
  return most === kib || imported || find(domain, "cpu/numa") ? undefined : most / 1024;
}

const wantedKiB = ({ inputs }: Goal) => (inputs.memoryMiB ?? DEFAULTS.memoryMiB) * 1024;

export const memory: Part = {
  inputs: ["memoryMiB"],
  holds(domain, goal) {
    const { kib, most } = memoryOf(domain);
    return kib === wantedKiB(goal) && (most === kib || goal.imported);
  },
  describe: (domain) => ({ memoryMiB: currentMemoryKiB(domain) / 1024 }),
  write(domain, goal) {
    const { kib, most } = memoryOf(domain);
    const headroom = goal.imported && most > kib ? most : 0;
    const memory = ensure(domain, "memory");
    setAttributes(memory, { unit: "KiB" });
    memory.children = [String(Math.max(wantedKiB(goal), headroom))];
    put(domain, element("currentMemory", { unit: "KiB" }, wantedKiB(goal)));
  },
  holdsLive: (live, goal) => memoryOf(live).kib === wantedKiB(goal),
  steps(live, _defined, goal) {
    const { kib, most } = memoryOf(live);
    const hasBalloon = attributeAt(live, "devices/memballoon", "model")?.startsWith("virtio");
    if (!hasBalloon || wantedKiB(goal) > most) return undefined;
    return [
      { input: "memoryMiB", action: { kind: "memory", kib: wantedKiB(goal) }, undo: { kind: "memory", kib } },
    ];
  },
};
