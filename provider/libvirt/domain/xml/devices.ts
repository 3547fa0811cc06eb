/** The children of a domain's `<devices>`. */
import { pathInSource } from "../../storage/sources";
import { add, attributeAt, drop, elementsIn, ensure, find, findAll, type XmlElement } from "../../xml";

/** The devices that `extraXml` brought have an alias that starts with this. */
export const EXTRA_ALIAS = "ua-extra-";

export const aliasOf = (device: XmlElement) => attributeAt(device, "alias", "name");
export const macOf = (device: XmlElement): string =>
  attributeAt(device, "mac", "address")?.toLowerCase() ?? "";
export const pathOf = (device: XmlElement) => pathInSource(find(device, "source"));

export const isFromExtraXml = (device: XmlElement): boolean =>
  aliasOf(device)?.startsWith(EXTRA_ALIAS) ?? false;

/** The devices of one kind, without those that belong to `extraXml`. */
export function devicesOf(domain: XmlElement, kind: string): XmlElement[] {
  return findAll(domain, `devices/${kind}`).filter((device) => !isFromExtraXml(device));
}

export const allDevices = (domain: XmlElement): XmlElement[] => elementsIn(find(domain, "devices"));

export function addDevice(domain: XmlElement, device: XmlElement): XmlElement {
  return add(ensure(domain, "devices"), device);
}

export function dropDevices(domain: XmlElement, devices: (XmlElement | undefined)[]): void {
  drop(find(domain, "devices"), (device) => devices.includes(device));
}
