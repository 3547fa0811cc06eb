/** The host's PCI and USB devices that a VM is given. */
import { attributeAt, element, find, findAll, type XmlElement } from "../../xml";
import type { Inputs } from "../fields";
import { deviceList } from "./device-list";
import { addDevice } from "./devices";

export type HostDevice = NonNullable<Inputs["hostDevices"]>[number];

const hex = (digits: string) => `0x${digits}`;

/** The content of its `<source>`. */
export function sourceFor({ pci, usb = "" }: HostDevice): XmlElement[] {
  if (pci !== undefined) {
    const [func, slot, bus, domain = "0x0000"] = pci.split(/[:.]/).map(hex).reverse();
    return [element("address", { domain, bus, slot, function: func })];
  }
  const [bus, device] = usb.split(".").map(Number);
  if (device !== undefined) return [element("address", { bus, device })];
  const [vendor, product] = usb.split(":").map(hex);
  return [element("vendor", { id: vendor }), element("product", { id: product })];
}

const typeOf = ({ pci }: HostDevice) => (pci === undefined ? "usb" : "pci");

export function isHostDevice(device: XmlElement, item: HostDevice): boolean {
  const has = ({ name, attributes }: XmlElement) =>
    find(device, `source/${name}`) !== undefined &&
    Object.entries(attributes).every(
      ([key, value]) => Number(attributeAt(device, `source/${name}`, key) ?? 0) === Number(value),
    );
  return device.name === "hostdev" && device.attributes.type === typeOf(item) && sourceFor(item).every(has);
}

export function hostDeviceXml(item: HostDevice): XmlElement {
  const attributes = { mode: "subsystem", type: typeOf(item), managed: "yes" };
  return element("hostdev", attributes, element("source", {}, sourceFor(item)));
}

const isUsb = ({ attributes }: XmlElement) => attributes.type === "usb";
const hasUsbBus = (domain: XmlElement) => findAll(domain, "devices/controller").some(isUsb);

export const hostDevicesXml = deviceList("hostDevices", {
  kind: "hostdev",
  isFor: isHostDevice,
  observe: (_device, item) => item,
  create: hostDeviceXml,
  prepare(domain) {
    // libvirt gives an ARM machine none.
    if (findAll(domain, "devices/hostdev").some(isUsb) && !hasUsbBus(domain))
      addDevice(domain, element("controller", { type: "usb", model: "qemu-xhci" }));
  },
  isPluggable: (live, device) => !isUsb(device) || hasUsbBus(live),
});
