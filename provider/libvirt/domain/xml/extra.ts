/** `extraXml`: devices are added whole, and anything else is merged with the element of the same name. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { UNKNOWN } from "../../../lifecycle/paths";
import {
  element,
  elementsIn,
  find,
  findAll,
  isXmlText,
  parseElements,
  renderXml,
  textOf,
  type XmlElement,
} from "../../xml";
import { add, addDevice, aliasOf, allDevices, drop, dropDevices, EXTRA_ALIAS, setAttributes } from "./edit";
import { malformation } from "./well-formed";

const words = (text: string) => new Set(text.split(" "));

const DEVICES = words(
  "audio channel console controller crypto disk emulator filesystem graphics hostdev hub input interface iommu " +
    "lease memballoon nvram panic parallel pstore redirdev redirfilter rng serial shmem smartcard sound tpm video " +
    "vsock watchdog",
);

/** Devices that take the place of the one that the VM has. */
const SINGLE = words("emulator iommu memballoon nvram redirfilter video vsock");

/** Devices for which libvirt keeps no alias. */
const NAMELESS = words("audio emulator graphics iommu lease redirfilter");

/** Elements that may have siblings of the same name. */
const REPEATED = words(
  "arg boot cachetune cell device entry env feature iothread iothreadpin iothreadsched memnode page seclabel " +
    "sysinfo timer vcpupin vcpusched",
);

const FIELD_FOR: Record<string, string> = {
  name: "name",
  memory: "memoryMiB",
  currentMemory: "memoryMiB",
  vcpu: "vcpus",
  "os/type": "arch and machine",
  "os/loader": "loader",
  "os/firmware": "firmware",
};

const QEMU_NAMESPACE = "http://libvirt.org/schemas/domain/qemu/1.0";

export interface Piece {
  device: boolean;
  xml: XmlElement;
}

function topLevel(text: string): XmlElement[] {
  return parseElements(text).flatMap((top) => (top.name === "domain" ? elementsIn(top) : [top]));
}

export function piecesOf(text: string | undefined): Piece[] {
  if (!text) return [];
  return topLevel(text).flatMap((xml): Piece[] => {
    if (xml.name === "devices") return elementsIn(xml).map((device) => ({ device: true, xml: device }));
    // libvirt looks for this prefix on the root, but takes a declaration further down as well.
    if (xml.name.startsWith("qemu:")) setAttributes(xml, { "xmlns:qemu": QEMU_NAMESPACE });
    return [{ device: DEVICES.has(xml.name), xml }];
  });
}

export function extraXmlProblem(text: string): string | undefined {
  if (text === UNKNOWN) return undefined;
  const malformed = isXmlText(text)
    ? malformation(text, { qemu: QEMU_NAMESPACE })
    : "it holds a control character";
  if (malformed) return `is not well-formed XML: ${malformed}.`;
  const root = element("domain", {}, topLevel(text));
  if (find(root, "uuid")) return "must not hold <uuid>, which is the resource's id.";
  const taken = Object.keys(FIELD_FOR).find((path) => find(root, path));
  if (taken) return `must not hold <${taken.replace("/", "><")}>. Set ${FIELD_FOR[taken]} instead.`;
  if (find(root, "cpu")?.attributes.mode) return "must not give <cpu> a mode. Set cpuMode instead.";
  const isVnc = ({ xml }: Piece) => xml.name === "graphics" && xml.attributes.type === "vnc";
  return piecesOf(text).some(isVnc) ? "must not hold a VNC server. Set vnc instead." : undefined;
}

/** libvirt respells numbers: `6` comes back as `0x06`. */
const sameValue = (a: string, b: string | undefined) =>
  a === b || (a.trim() !== "" && Number(a) === Number(b));

/** Whether `real` says all that `stated` does. libvirt adds to what it is given. */
function contains(real: XmlElement, stated: XmlElement): boolean {
  const attributes = Object.entries(stated.attributes).filter(([key]) => !key.startsWith("xmlns"));
  return (
    real.name === stated.name &&
    attributes.every(([key, value]) => sameValue(value, real.attributes[key])) &&
    (textOf(stated).trim() === "" || sameValue(textOf(stated).trim(), textOf(real).trim())) &&
    elementsIn(stated).every((child) => elementsIn(real).some((other) => contains(other, child)))
  );
}

/** The alias finds a device again however libvirt has respelled it. `twin` counts the equal ones before it. */
function aliasFor(device: XmlElement, twin: number): string | undefined {
  if (NAMELESS.has(device.name)) return undefined;
  const digest = createHash("sha256")
    .update(`${renderXml(device)}${twin}`)
    .digest("hex");
  return aliasOf(device) ?? EXTRA_ALIAS + digest.slice(0, 8);
}

interface Tagged extends Piece {
  alias?: string;
}

function tagged(pieces: Piece[]): Tagged[] {
  return pieces.map((piece, index) => {
    const twin = pieces.slice(0, index).filter((other) => isDeepStrictEqual(other, piece)).length;
    return { ...piece, alias: piece.device ? aliasFor(piece.xml, twin) : undefined };
  });
}

function deviceFor(domain: XmlElement, { xml, alias }: Tagged): XmlElement | undefined {
  const devices = allDevices(domain);
  const isTagged = (device: XmlElement) => aliasOf(device)?.startsWith(EXTRA_ALIAS);
  return (
    devices.find((device) => alias !== undefined && aliasOf(device) === alias) ??
    devices.find((device) => !isTagged(device) && contains(device, xml))
  );
}

function holds(domain: XmlElement, piece: Tagged): boolean {
  const candidates = piece.device ? [deviceFor(domain, piece)] : elementsIn(domain);
  return candidates.some((real) => real && contains(real, piece.xml));
}

function displaces(device: XmlElement, other: XmlElement): boolean {
  if (other.name !== device.name || aliasOf(other)?.startsWith(EXTRA_ALIAS)) return false;
  const [ours, theirs] = [device.attributes, other.attributes];
  if (device.name === "graphics") return ours.type === theirs.type;
  if (device.name !== "controller") return SINGLE.has(device.name);
  const index = ours.index ?? (ours.type === "usb" ? "0" : undefined);
  return ours.type === theirs.type && index !== undefined && index === theirs.index;
}

const isRepeated = ({ name }: XmlElement) => REPEATED.has(name.split(":").at(-1) ?? "");

/** The element that `stated` speaks of: the one of its name or, among repeated ones, of its identity. */
function counterpart(parent: XmlElement, stated: XmlElement): XmlElement | undefined {
  const siblings = findAll(parent, stated.name);
  if (!isRepeated(stated)) return siblings[0];
  const key = ["name", "id", "vcpu", "type"].find((name) => name in stated.attributes);
  return siblings.find((real) =>
    key ? real.attributes[key] === stated.attributes[key] : contains(real, stated),
  );
}

function merge(parent: XmlElement, stated: XmlElement): void {
  const real = counterpart(parent, stated);
  if (!real) return void add(parent, structuredClone(stated));
  setAttributes(real, stated.attributes);
  if (textOf(stated) !== "") real.children = [textOf(stated)];
  // A list is given whole, since its order counts and it may repeat an item.
  const lists = elementsIn(stated).filter(({ name }) => /^(boot|qemu:arg)$/.test(name));
  drop(real, ({ name }) => lists.some((item) => item.name === name));
  for (const child of elementsIn(stated)) {
    if (lists.includes(child)) add(real, structuredClone(child));
    else merge(real, child);
  }
}

/** What every VM has, and keeps when `extraXml` stops speaking of it. */
const BASIC = words("acpi apic clock cpu features metadata os");

function unmerge(parent: XmlElement, stated: XmlElement): void {
  const real = counterpart(parent, stated);
  if (!real) return;
  for (const child of elementsIn(stated)) unmerge(real, child);
  if (!BASIC.has(real.name) && elementsIn(real).length === 0) return drop(parent, (child) => child === real);
  const own = Object.keys(stated.attributes).filter((key) => !key.startsWith("xmlns"));
  setAttributes(real, Object.fromEntries(own.map((key) => [key, undefined])));
  if (real.name === "clock") real.attributes.offset ??= "utc";
}

/** Takes out what only the texts `before` brought, and puts in `text`. */
export function writeExtra(
  domain: XmlElement,
  text: string | undefined,
  before: (string | undefined)[],
): void {
  const pieces = tagged(piecesOf(text));
  const stays = (old: Tagged) => pieces.some((piece) => isDeepStrictEqual(piece, old));
  for (const old of before.flatMap((one) => tagged(piecesOf(one))).filter((piece) => !stays(piece))) {
    if (old.device) dropDevices(domain, [deviceFor(domain, old)]);
    else unmerge(domain, old.xml);
  }
  const isStray = (alias = "") =>
    alias.startsWith(EXTRA_ALIAS) && !pieces.some((piece) => piece.alias === alias);
  dropDevices(
    domain,
    allDevices(domain).filter((device) => isStray(aliasOf(device))),
  );

  for (const piece of pieces.filter((one) => !holds(domain, one))) {
    const { xml, alias } = piece;
    if (!piece.device) {
      merge(domain, xml);
      continue;
    }
    dropDevices(domain, [
      deviceFor(domain, piece),
      ...allDevices(domain).filter((other) => displaces(xml, other)),
    ]);
    const device = addDevice(domain, structuredClone(xml));
    if (alias !== undefined && aliasOf(device) === undefined) add(device, element("alias", { name: alias }));
  }
}

/** The positions of the pieces that the domain does not hold to the letter. */
export function unheldPieces(domain: XmlElement, text: string | undefined): number[] {
  return tagged(piecesOf(text)).flatMap((piece, index) => (holds(domain, piece) ? [] : [index]));
}

/**
 * `text`, less the pieces that the domain has lost.
 * @param respelled The pieces that libvirt rewrote as it took them, such as a size in other units. Of those,
 * only a device's absence can be seen.
 */
export function observeExtra(domain: XmlElement, text: string, respelled: number[]): string {
  const pieces = tagged(piecesOf(text));
  const isThere = (piece: Tagged) => piece.alias === undefined || deviceFor(domain, piece) !== undefined;
  const held = pieces.filter((piece, index) =>
    respelled.includes(index) ? isThere(piece) : holds(domain, piece),
  );
  if (held.length === pieces.length) return text;
  return renderXml(...held.map(({ device, xml }) => (device ? element("devices", {}, xml) : xml)));
}

export const statesBootOrder = (text: string | undefined): boolean =>
  piecesOf(text).some(({ xml }) => xml.name === "os" && find(xml, "boot"));
