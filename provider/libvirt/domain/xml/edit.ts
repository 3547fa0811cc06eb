/** Small edits to a domain's XML. It is edited and never regenerated, so that what we do not manage stays. */
import { element, elementsIn, find, findAll, type XmlElement } from "../../xml";

/** The element at a path of names, made if it is missing. */
export function ensure(parent: XmlElement, path: string): XmlElement {
  return path.split("/").reduce((above, name) => find(above, name) ?? add(above, element(name)), parent);
}

export function add(parent: XmlElement, child: XmlElement): XmlElement {
  parent.children.push(child);
  return child;
}

export function drop(parent: XmlElement | undefined, unwanted: (child: XmlElement) => boolean): void {
  if (parent)
    parent.children = parent.children.filter((child) => typeof child === "string" || !unwanted(child));
}

export function dropNamed(parent: XmlElement | undefined, ...names: string[]): void {
  drop(parent, (child) => names.includes(child.name));
}

/** Puts `child` in the place of the children that have its name. */
export function put(parent: XmlElement, child: XmlElement): void {
  dropNamed(parent, child.name);
  add(parent, child);
}

/** `undefined` removes an attribute. */
export function setAttributes(target: XmlElement, values: Record<string, string | number | undefined>): void {
  target.attributes = element(target.name, { ...target.attributes, ...values }).attributes;
}

/** The devices that `extraXml` brought have an alias that starts with this. */
export const EXTRA_ALIAS = "ua-extra-";

export const aliasOf = (device: XmlElement): string | undefined => find(device, "alias")?.attributes.name;

/** The devices of one kind, without those that belong to `extraXml`. */
export function devicesOf(domain: XmlElement, kind: string): XmlElement[] {
  return findAll(domain, `devices/${kind}`).filter((device) => !aliasOf(device)?.startsWith(EXTRA_ALIAS));
}

export const allDevices = (domain: XmlElement): XmlElement[] => elementsIn(find(domain, "devices"));

export function addDevice(domain: XmlElement, device: XmlElement): XmlElement {
  return add(ensure(domain, "devices"), device);
}

export function dropDevices(domain: XmlElement, devices: (XmlElement | undefined)[]): void {
  drop(find(domain, "devices"), (device) => devices.includes(device));
}
