/** The VM's processors. */
import { isDeepStrictEqual } from "node:util";
import { attributeAt, dropNamed, ensure, find, setAttributes, textAt, type XmlElement } from "../../xml";
import { calls, LIVE } from "../api";
import type { Inputs } from "../fields";
import type { LiveAction } from "../hotplug";
import { readMetadata } from "../metadata";
import { extraXmlHas } from "./extra-input";
import type { Desired, XmlMapping } from "./mapping";
import { isX86, platformOf } from "./platform";

function vcpusOf(domain: XmlElement) {
  const maxVcpus = Number(textAt(domain, "vcpu") ?? 1);
  return { vcpus: Number(attributeAt(domain, "vcpu", "current") ?? maxVcpus), maxVcpus };
}

function desiredVcpus(domain: XmlElement, { inputs, imported }: Desired) {
  const actual = vcpusOf(domain);
  const vcpus = inputs.vcpus ?? actual.vcpus;
  const headroom = imported && actual.maxVcpus > actual.vcpus ? actual.maxVcpus : 0;
  return { vcpus, maxVcpus: inputs.maxVcpus ?? Math.max(vcpus, headroom) };
}

export const vcpusXml: XmlMapping = {
  read: vcpusOf,
  matches: (domain, desired) => isDeepStrictEqual(vcpusOf(domain), desiredVcpus(domain, desired)),
  write(domain, desired) {
    const { vcpus, maxVcpus } = desiredVcpus(domain, desired);
    // Both of these have to add up to the counts.
    dropNamed(domain, "vcpus");
    const { sockets, dies, clusters, cores, threads } = find(domain, "cpu/topology")?.attributes ?? {};
    const product = [sockets, dies, clusters, cores, threads].reduce((all, one) => all * Number(one ?? 1), 1);
    if (product !== maxVcpus && !extraXmlHas(desired.inputs.extraXml, "cpu/topology")) {
      dropNamed(find(domain, "cpu"), "topology");
    }
    const vcpu = ensure(domain, "vcpu");
    vcpu.children = [String(maxVcpus)];
    setAttributes(vcpu, { current: vcpus === maxVcpus ? undefined : vcpus });
  },
  hotplug(live, defined) {
    const [before, after] = [vcpusOf(live), vcpusOf(defined)];
    if (before.maxVcpus !== after.maxVcpus || after.vcpus < before.vcpus) return undefined;
    const to = (count: number): LiveAction => ({
      send: (vm) => vm.call(calls.setVcpus, { count, flags: LIVE }),
    });
    return [{ action: to(after.vcpus), undo: to(before.vcpus) }];
  },
};

const MAX_CPUS = 8192;

/** The host's CPUs in a set such as `0-7,^4`, in rising order. Empty if the text is not such a set. */
export function cpusIn(cpuset = ""): number[] {
  const cpus = new Set<number>();
  for (const item of cpuset.split(",")) {
    const [, excluded, from, to = from] = /^\s*(?:\^(\d+)|(\d+)(?:-(\d+))?)\s*$/.exec(item) ?? [];
    if (excluded !== undefined) cpus.delete(Number(excluded));
    else if (Number(from) <= Number(to) && Number(to) < MAX_CPUS) {
      for (let cpu = Number(from); cpu <= Number(to); cpu++) cpus.add(cpu);
    } else return [];
  }
  return [...cpus].sort((a, b) => a - b);
}

const cpusetOf = (domain: XmlElement) => attributeAt(domain, "vcpu", "cpuset");

const pin = (live: XmlElement, cpuset: string): LiveAction => ({
  async send(vm) {
    const cpus = Buffer.alloc((Math.max(...cpusIn(cpuset)) >> 3) + 1);
    for (const cpu of cpusIn(cpuset)) cpus[cpu >> 3] = (cpus[cpu >> 3] ?? 0) | (1 << (cpu & 7));
    await vm.call(calls.pinEmulator, { cpus, flags: LIVE });
    for (let vcpu = 0; vcpu < vcpusOf(live).vcpus; vcpu++)
      await vm.call(calls.pinVcpu, { vcpu, cpus, flags: LIVE });
  },
});

export const cpusetXml: XmlMapping = {
  read: (domain) => ({ cpuset: cpusetOf(domain) }),
  matches: (domain, { inputs }) => isDeepStrictEqual(cpusIn(cpusetOf(domain)), cpusIn(inputs.cpuset)),
  matchesLive: false,
  write(domain, { inputs }) {
    const vcpu = ensure(domain, "vcpu");
    setAttributes(vcpu, { placement: "static", cpuset: inputs.cpuset?.replaceAll(/\s/g, "") });
  },
  hotplug(live, defined, { inputs }) {
    // Pins of single CPUs outrank the set, and "all of them" cannot be told to a running VM.
    if (inputs.cpuset === undefined || find(defined, "cputune")) return undefined;
    const before = attributeAt(live, "cputune/emulatorpin", "cpuset") ?? cpusetOf(live);
    return [{ action: pin(live, inputs.cpuset), undo: before ? pin(live, before) : undefined }];
  },
};

const cpuModeOf = (domain: XmlElement) =>
  (attributeAt(domain, "cpu", "mode") ?? "custom") as NonNullable<Inputs["cpuMode"]>;

function desiredCpuMode(domain: XmlElement, { inputs, imported, changed }: Desired) {
  const actual = cpuModeOf(domain);
  if (inputs.cpuMode !== undefined || imported) return inputs.cpuMode ?? actual;
  const { type, arch } = platformOf(domain);
  if (type !== "kvm" && isX86(arch)) {
    if (extraXmlHas(inputs.extraXml, "cpu/model")) return "custom";
    // A guest that has been running on QEMU's basic model keeps it.
    if (actual === "custom" && !readMetadata(domain)?.incomplete) return "custom";
  }
  if (!changed?.has("type") && !changed?.has("cpuMode")) return actual;
  // QEMU's basic model is too old for EL 9 on x86, and a 32-bit processor on aarch64.
  return type === "kvm" ? "host-passthrough" : "maximum";
}

export const cpuModeXml: XmlMapping = {
  dependsOn: ["type", "extraXml"],
  read: (domain) => ({ cpuMode: cpuModeOf(domain) }),
  matches: (domain, desired) => cpuModeOf(domain) === desiredCpuMode(domain, desired),
  matchesLive: false,
  write(domain, desired) {
    const mode = desiredCpuMode(domain, desired);
    const cpu = ensure(domain, "cpu");
    dropNamed(cpu, "model", "vendor", "cache");
    cpu.attributes = mode === "custom" ? {} : { mode };
  },
};
