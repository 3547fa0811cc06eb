/** The devices that a VM may have any number of, or has only where a program asks, as inputs. */
import { busOf, defaultBus, isCdrom, targetOf } from "../../../provider/libvirt/domain/disks/xml";
import { fields } from "../../../provider/libvirt/domain/fields";
import { observeNics } from "../../../provider/libvirt/domain/nics";
import { bootOrderXml } from "../../../provider/libvirt/domain/xml/boot-order";
import { devicesOf, macOf, pathOf } from "../../../provider/libvirt/domain/xml/devices";
import { agentChannels } from "../../../provider/libvirt/domain/xml/peripherals";
import { platformOf } from "../../../provider/libvirt/domain/xml/platform";
import { readSharedFolder } from "../../../provider/libvirt/domain/xml/shared-folders";
import { tpmDefaults, tpmXml } from "../../../provider/libvirt/domain/xml/tpm";
import { attributeAt, find, type XmlElement } from "../../../provider/libvirt/xml";
import { isSame } from "../../../provider/lifecycle/fields";
import { Reference, resolved } from "../kind";

type ListInput = "disks" | "nics" | "hostDevices" | "sharedFolders";

function diskOf(device: XmlElement, index: number, all: XmlElement[]) {
  const [path, bus] = [pathOf(device), busOf(device)];
  if (path === undefined || all.slice(0, index).some((other) => pathOf(other) === path)) return undefined;
  const volume = new Reference(path, "volume", path, "path");
  return { volume, bus: bus === defaultBus({ cdrom: isCdrom(device) }) ? undefined : bus };
}

function nicOf(domain: XmlElement, card: XmlElement) {
  const [{ network, mac, model, ...rest } = {}] = observeNics(domain, [], [macOf(card)], true);
  if (!["network", "bridge", "direct"].includes(card.attributes.type ?? "")) return undefined;
  const reference = network && new Reference(network, "network", network, "name");
  return { network: reference, ...rest, mac, model: model === "virtio" ? undefined : model };
}

function hostDeviceOf(device: XmlElement) {
  const hex = (text = "0", width = 4) => Number(text).toString(16).padStart(width, "0");
  const {
    domain,
    bus,
    slot,
    function: func,
    device: number,
  } = find(device, "source/address")?.attributes ?? {};
  if (device.attributes.type === "pci")
    return { pci: `${hex(domain)}:${hex(bus, 2)}:${hex(slot, 2)}.${hex(func, 1)}` };
  if (device.attributes.type !== "usb") return undefined;
  const [vendor, product] = ["vendor", "product"].map((part) => attributeAt(device, `source/${part}`, "id"));
  return { usb: vendor ? `${hex(vendor)}:${hex(product)}` : `${bus}.${number}` };
}

function sharedFolderOf(device: XmlElement) {
  const { driver, readonly, ...folder } = readSharedFolder(device);
  return { ...folder, driver: driver === "virtiofs" ? undefined : driver, readonly: readonly || undefined };
}

/** @param withDisks False where the VM's metadata says which disks are its own. */
export function devicesAsInputs(domain: XmlElement, capabilities: XmlElement, withDisks: boolean) {
  const expressed = new Set<XmlElement>([
    ...agentChannels(domain),
    ...devicesOf(domain, "graphics").filter(({ attributes }) => attributes.type === "vnc"),
    ...(withDisks ? [] : devicesOf(domain, "disk")),
  ]);
  function list(
    input: ListInput,
    kind: string,
    read: (device: XmlElement, index: number, all: XmlElement[]) => object | undefined,
  ) {
    return devicesOf(domain, kind).flatMap((device, index, all) => {
      const item = read(device, index, all);
      if (!item || !fields[input].schema.safeParse([resolved(item)]).success) return [];
      expressed.add(device);
      return [item];
    });
  }

  const desired = { inputs: {}, imported: true, capabilities };
  const { bootOrder = [] } = bootOrderXml.read(domain, desired);
  const { tpm } = tpmXml.read(domain, desired);
  if (tpm) devicesOf(domain, "tpm").forEach((device) => expressed.add(device));
  const inputs = {
    disks: withDisks ? list("disks", "disk", diskOf) : undefined,
    nics: list("nics", "interface", (card) => nicOf(domain, card)),
    bootOrder: bootOrder.join() === "hd" ? undefined : bootOrder,
    hostDevices: list("hostDevices", "hostdev", hostDeviceOf),
    sharedFolders: list("sharedFolders", "filesystem", sharedFolderOf),
    tpm: isSame(undefined, tpm, tpmDefaults({}, platformOf(domain).arch)) || tpm || undefined,
  };
  return { inputs, expressed };
}

export function nameOfDevice(device: XmlElement): string {
  const { name, attributes } = device;
  if (name === "disk") return `the ${attributes.device} ${targetOf(device)}`;
  if (name === "interface") return `the interface ${macOf(device)}`;
  return `<${name}${attributes.type ? ` type="${attributes.type}"` : ""}>`;
}
