/** `extraXml`: devices are added whole, and anything else is merged with the element of the same name. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  add,
  drop,
  element,
  elementsIn,
  findAll,
  renderXml,
  setAttributes,
  textOf,
  type XmlElement,
} from "../../xml";
import { addDevice, aliasOf, allDevices, dropDevices, EXTRA_ALIAS, isFromExtraXml } from "./devices";
import { type ExtraElement, parseExtraXml } from "./extra-input";

/** Devices that take the place of the one that the VM has. */
const SINGLE = "emulator iommu memballoon nvram redirfilter video vsock".split(" ");

/** Devices for which libvirt keeps no alias. */
const WITHOUT_ALIAS = "audio emulator graphics iommu lease redirfilter".split(" ");

/** Elements that may have siblings of the same name. */
const REPEATED = (
  "arg boot cachetune cell device entry env feature iothread iothreadpin iothreadsched memnode page seclabel " +
  "sysinfo timer vcpupin vcpusched"
).split(" ");

/** libvirt rewrites numbers: `6` comes back as `0x06`. */
const sameValue = (a: string, b: string | undefined) =>
  a === b || (a.trim() !== "" && Number(a) === Number(b));

/** Whether `actual` says all that `stated` does. libvirt adds to what it is given. */
function contains(actual: XmlElement, stated: XmlElement): boolean {
  const attributes = Object.entries(stated.attributes).filter(([key]) => !key.startsWith("xmlns"));
  return (
    actual.name === stated.name &&
    attributes.every(([key, value]) => sameValue(value, actual.attributes[key])) &&
    (textOf(stated).trim() === "" || sameValue(textOf(stated).trim(), textOf(actual).trim())) &&
    elementsIn(stated).every((child) => elementsIn(actual).some((other) => contains(other, child)))
  );
}

/** The alias finds a device again however libvirt has rewritten it. `repeats` counts the equal ones before it. */
function aliasFor(device: XmlElement, repeats: number): string | undefined {
  if (WITHOUT_ALIAS.includes(device.name)) return undefined;
  const digest = createHash("sha256")
    .update(`${renderXml(device)}${repeats}`)
    .digest("hex");
  return aliasOf(device) ?? EXTRA_ALIAS + digest.slice(0, 8);
}

interface Aliased extends ExtraElement {
  alias?: string;
}

function parseWithAliases(text: string | undefined): Aliased[] {
  return parseExtraXml(text).map((extra, index, all) => {
    const repeats = all.slice(0, index).filter((other) => isDeepStrictEqual(other, extra)).length;
    return { ...extra, alias: extra.device ? aliasFor(extra.xml, repeats) : undefined };
  });
}

function deviceFor(domain: XmlElement, { xml, alias }: Aliased): XmlElement | undefined {
  const devices = allDevices(domain);
  return (
    devices.find((device) => alias !== undefined && aliasOf(device) === alias) ??
    devices.find((device) => !isFromExtraXml(device) && contains(device, xml))
  );
}

function matches(domain: XmlElement, extra: Aliased): boolean {
  const candidates = extra.device ? [deviceFor(domain, extra)] : elementsIn(domain);
  return candidates.some((actual) => actual && contains(actual, extra.xml));
}

function displaces(device: XmlElement, other: XmlElement): boolean {
  if (other.name !== device.name || isFromExtraXml(other)) return false;
  const [ours, theirs] = [device.attributes, other.attributes];
  if (device.name === "graphics") return ours.type === theirs.type;
  if (device.name !== "controller") return SINGLE.includes(device.name);
  const index = ours.index ?? (ours.type === "usb" ? "0" : undefined);
  return ours.type === theirs.type && index !== undefined && index === theirs.index;
}

const isRepeated = ({ name }: XmlElement) => REPEATED.includes(name.split(":").at(-1) ?? "");

/** The element that `stated` speaks of: the one of its name or, among repeated ones, of its identity. */
function counterpart(parent: XmlElement, stated: XmlElement): XmlElement | undefined {
  const siblings = findAll(parent, stated.name);
  if (!isRepeated(stated)) return siblings[0];
  const key = ["name", "id", "vcpu", "type"].find((name) => name in stated.attributes);
  return siblings.find((actual) =>
    key ? actual.attributes[key] === stated.attributes[key] : contains(actual, stated),
  );
}

function merge(parent: XmlElement, stated: XmlElement): void {
  const actual = counterpart(parent, stated);
  if (!actual) return void add(parent, structuredClone(stated));
  setAttributes(actual, stated.attributes);
  if (textOf(stated) !== "") actual.children = [textOf(stated)];
  // A list is given whole, since its order counts and it may repeat an item.
  const lists = elementsIn(stated).filter(({ name }) => /^(boot|qemu:arg)$/.test(name));
  drop(actual, ({ name }) => lists.some((item) => item.name === name));
  for (const child of elementsIn(stated)) {
    if (lists.includes(child)) add(actual, structuredClone(child));
    else merge(actual, child);
  }
}

/** What every VM has, and keeps when `extraXml` stops speaking of it. */
const BASIC = "acpi apic clock cpu features metadata os".split(" ");

function unmerge(parent: XmlElement, stated: XmlElement): void {
  const actual = counterpart(parent, stated);
  if (!actual) return;
  for (const child of elementsIn(stated)) unmerge(actual, child);
  if (!BASIC.includes(actual.name) && elementsIn(actual).length === 0)
    return drop(parent, (child) => child === actual);
  const own = Object.keys(stated.attributes).filter((key) => !key.startsWith("xmlns"));
  setAttributes(actual, Object.fromEntries(own.map((key) => [key, undefined])));
  if (actual.name === "clock") actual.attributes.offset ??= "utc";
}

/** Takes out what only the texts `before` brought, and puts in `text`. */
export function writeExtraXml(
  domain: XmlElement,
  text: string | undefined,
  before: (string | undefined)[],
): void {
  const extras = parseWithAliases(text);
  const stays = (old: Aliased) => extras.some((extra) => isDeepStrictEqual(extra, old));
  for (const old of before.flatMap(parseWithAliases).filter((extra) => !stays(extra))) {
    if (old.device) dropDevices(domain, [deviceFor(domain, old)]);
    else unmerge(domain, old.xml);
  }
  const isListed = (device: XmlElement) => extras.some(({ alias }) => alias === aliasOf(device));
  const leftOver = allDevices(domain).filter((device) => isFromExtraXml(device) && !isListed(device));
  dropDevices(domain, leftOver);

  for (const extra of extras.filter((one) => !matches(domain, one))) {
    const { xml, alias } = extra;
    if (!extra.device) {
      merge(domain, xml);
      continue;
    }
    dropDevices(domain, [
      deviceFor(domain, extra),
      ...allDevices(domain).filter((other) => displaces(xml, other)),
    ]);
    const device = addDevice(domain, structuredClone(xml));
    if (alias !== undefined && aliasOf(device) === undefined) add(device, element("alias", { name: alias }));
  }
}

/** The positions of the elements that the domain does not match to the letter. */
export function unmatchedElements(domain: XmlElement, text: string | undefined): number[] {
  return parseWithAliases(text).flatMap((extra, index) => (matches(domain, extra) ? [] : [index]));
}

/** The paths of the elements in `stated` that have no namesake below any of `actual`. */
function missingBelow(actual: XmlElement[], stated: XmlElement): string[] {
  const namesakes = actual.flatMap((parent) => findAll(parent, stated.name));
  const below =
    namesakes.length > 0 ? elementsIn(stated).flatMap((child) => missingBelow(namesakes, child)) : [""];
  return below.map((path) => `<${stated.name}>${path}`);
}

/** What libvirt has accepted and not stored at all, such as `<cpu><cache>`. */
export function droppedElements(domain: XmlElement, text: string | undefined): string[] {
  const missing = parseExtraXml(text).flatMap(({ device, xml }) =>
    missingBelow(device ? findAll(domain, "devices") : [domain], xml),
  );
  return [...new Set(missing)];
}

/**
 * `text`, less the elements that the domain has lost.
 * @param rewritten The elements that libvirt rewrote as it took them, such as a size in other units. Of those,
 * only a device's absence can be seen.
 */
export function observeExtraXml(domain: XmlElement, text: string, rewritten: number[]): string {
  const extras = parseWithAliases(text);
  const isThere = (extra: Aliased) => extra.alias === undefined || deviceFor(domain, extra) !== undefined;
  const present = extras.filter((extra, index) =>
    rewritten.includes(index) ? isThere(extra) : matches(domain, extra),
  );
  if (present.length === extras.length) return text;
  return renderXml(...present.map(({ device, xml }) => (device ? element("devices", {}, xml) : xml)));
}
