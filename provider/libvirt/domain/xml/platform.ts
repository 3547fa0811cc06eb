/** What a host can run, and the bare VM that is made from it. */
import { InputError } from "../../../lifecycle/errors";
import { suggestName } from "../../../lifecycle/problems";
import {
  drop,
  dropNamed,
  element,
  ensure,
  find,
  findAll,
  setAttributes,
  textAt,
  textOf,
  type XmlElement,
} from "../../xml";
import type { Inputs } from "../fields";
import { addDevice, allDevices, dropDevices } from "./devices";
import type { XmlMapping } from "./mapping";
import { DEFAULT_MEMORY_MIB } from "./memory";

export interface Platform {
  arch: string;
  type: string;
  machine: string;
}

export const isX86 = (arch: string | undefined): boolean => arch === "x86_64" || arch === "i686";

function guestsOf(capabilities: XmlElement): XmlElement[] {
  const full = findAll(capabilities, "guest").filter((guest) => textAt(guest, "os_type") === "hvm");
  return full.flatMap((guest) => findAll(guest, "arch"));
}

function machinesOf(capabilities: XmlElement, arch: string | undefined): XmlElement[] {
  const guests = guestsOf(capabilities).filter((guest) => guest.attributes.name === arch);
  return guests.flatMap((guest) => [...findAll(guest, "machine"), ...findAll(guest, "domain/machine")]);
}

/** Machines of one family have the same buses. */
export function familyOf(machine: string): string {
  if (machine.includes("q35")) return "q35";
  return /^pc($|-)/.test(machine) ? "pc" : machine.replace(/-(rhel)?[\d.]+$/, "");
}

export function platformOf(domain: XmlElement): Platform {
  const { arch = "", machine = "" } = find(domain, "os/type")?.attributes ?? {};
  return { arch, machine, type: domain.attributes.type ?? "" };
}

/** Fills in what the program leaves to the host, and refuses what the host lacks. */
export function choosePlatform(capabilities: XmlElement, inputs: Inputs): Platform {
  const arch = inputs.arch ?? textAt(capabilities, "host/cpu/arch") ?? "";
  const guests = guestsOf(capabilities);
  const guest = guests.find(({ attributes }) => attributes.name === arch);
  if (!guest) {
    const known = guests.map(({ attributes }) => attributes.name).join(", ");
    const choice = known ? `, or use one of: ${known}` : "";
    throw new InputError("arch", `the host has no emulator for ${arch}. Install QEMU for it there${choice}.`);
  }
  const types = findAll(guest, "domain").map(({ attributes }) => attributes.type);
  const type = inputs.type ?? (types.includes("kvm") ? "kvm" : "qemu");
  if (!types.includes(type)) {
    throw new InputError(
      "type",
      `the host does not offer ${type} for ${arch}. Enable it there, or leave type out.`,
    );
  }
  const machines = machinesOf(capabilities, arch).map(textOf);
  const preferred = inputs.disks?.some(({ bus }) => bus === "ide") ? ["pc"] : ["q35", "virt"];
  const machine = inputs.machine ?? preferred.find((name) => machines.includes(name)) ?? machines[0] ?? "";
  if (!machines.includes(machine)) {
    throw new InputError(
      "machine",
      `the host has no "${machine}" for ${arch}. ${suggestName(machine, machines)}`,
    );
  }
  return { arch, type, machine };
}

/** A PCI Express machine takes a device while it runs only if it booted with a free port. */
const ROOT_PORTS = 14;

function addBuses(domain: XmlElement, machine: string): void {
  if (!["q35", "virt"].includes(familyOf(machine))) return;
  addDevice(domain, element("controller", { type: "pci", model: "pcie-root" }));
  for (let port = 0; port < ROOT_PORTS; port++) {
    addDevice(domain, element("controller", { type: "pci", model: "pcie-root-port" }));
  }
}

export const typeXml: XmlMapping = {
  read: (domain) => ({ type: platformOf(domain).type as Inputs["type"] }),
  matches: (domain, { inputs }) => inputs.type === undefined || inputs.type === platformOf(domain).type,
  write: (domain, { inputs }) => setAttributes(domain, { type: inputs.type }),
};

export const machineXml: XmlMapping = {
  read: (domain) => ({ machine: platformOf(domain).machine }),
  matches(domain, { inputs, capabilities }) {
    const { arch, machine } = platformOf(domain);
    if (inputs.machine === undefined || inputs.machine === machine) return true;
    // libvirt stores the version that an alias such as `q35` stood for, and a newer QEMU moves the alias on.
    const alias = machinesOf(capabilities, arch).find((one) => textOf(one) === inputs.machine);
    const canonical = alias?.attributes.canonical;
    return canonical !== undefined && familyOf(canonical) === familyOf(machine);
  },
  write(domain, { inputs: { machine = "" } }) {
    const before = platformOf(domain).machine;
    setAttributes(ensure(domain, "os/type"), { machine });
    if (familyOf(before) === familyOf(machine)) return;
    // Between families, libvirt has to lay out the buses and their addresses afresh.
    const builtIn = ({ name, attributes }: XmlElement) =>
      (name === "controller" && ["pci", "ide", "sata", "usb"].includes(attributes.type ?? "")) ||
      (name === "watchdog" && attributes.model === "itco");
    dropDevices(domain, allDevices(domain).filter(builtIn));
    for (const device of allDevices(domain)) {
      drop(device, ({ name, attributes }) => name === "address" && attributes.type === "pci");
    }
    addBuses(domain, machine);
  },
};

export function bareDomain(name: string, uuid: string, { arch, type, machine }: Platform): XmlElement {
  const domain = element(
    "domain",
    { type },
    element("name", {}, name),
    element("uuid", {}, uuid),
    element("memory", { unit: "KiB" }, DEFAULT_MEMORY_MIB * 1024),
    element("os", {}, element("type", { arch, machine }, "hvm")),
    element("features", {}, element("acpi"), element("apic")),
    element("clock", { offset: "utc" }),
    element("devices", {}, element("memballoon", { model: "virtio" })),
  );
  // The boot loaders of several cloud images reset the machine if it has no display adapter.
  if (isX86(arch)) addDevice(domain, element("video", {}, element("model", { type: "vga" })));
  else dropNamed(domain, "features");
  addBuses(domain, machine);
  return domain;
}
