/** From changed inputs to a new definition, and to what a running VM needs to match it. Nothing is asked. */
import { isDeepStrictEqual } from "node:util";
import { usesIgnition } from "../../../seed";
import type { Pool } from "../../storage";
import type { XmlElement } from "../../xml";
import {
  diskSteps,
  driveSteps,
  type ListedDisk,
  writeBootOrder,
  writeCephLogins,
  writeDisks,
  writeDrive,
} from "../disks/xml";
import { fields, INPUT_NAMES, type InputName, type Inputs } from "../fields";
import type { LiveStep } from "../hotplug";
import type { ManagedDevices } from "../metadata";
import { formerParts, nicSteps, writeNics } from "../nics";
import { editBootOrder } from "./boot-order";
import { writeExtraXml } from "./extra";
import { extraXmlHas } from "./extra-input";
import { pinNvramPath } from "./firmware";
import { writeIgnition } from "./ignition";
import { partsDeclaredBy } from "./interface";
import type { Desired, XmlMapping } from "./mapping";
import { fitMemoryToNuma } from "./memory";

export interface XmlChange extends Desired {
  changed: ReadonlySet<InputName>;
  /** As they were before. */
  managed: ManagedDevices;
  /** The whole list, if it is to be written. */
  disks?: ListedDisk[];
  /** A new seed. It has no path if it needs no drive. */
  seed?: { path?: string };
  /** The host's pools of type `rbd`, if disks or a seed are to be written. */
  cephPools?: Pool[];
}

export interface EditedDomain {
  domain: XmlElement;
  managed: ManagedDevices;
  /** The inputs whose XML had to be rewritten. */
  rewritten: Set<InputName>;
}

export interface LivePlan {
  steps: (LiveStep & { input: InputName })[];
  /** The inputs whose change a running VM cannot take. */
  restartFor: InputName[];
}

/** The mappings on which any of `names` bears, each with its own inputs and the first of `names` that does. */
function mappingsFor(names: (input: InputName) => boolean) {
  return [...new Set(INPUT_NAMES.flatMap((input) => fields[input].wire ?? []))].flatMap((xml) => {
    const own = INPUT_NAMES.filter((input) => fields[input].wire === xml);
    const cause = [...own, ...(xml.dependsOn ?? [])].find(names);
    return cause ? [{ xml, own, cause }] : [];
  });
}

export const changedMappings = ({ changed }: XmlChange) => mappingsFor((input) => changed.has(input));

export function matches(xml: XmlMapping, domain: XmlElement, desired: Desired): boolean {
  if (xml.matches) return xml.matches(domain, desired);
  const actual = Object.entries(xml.read(domain, desired));
  return actual.every(([input, value]) => isDeepStrictEqual(value, desired.inputs[input as InputName]));
}

function matchesLive(xml: XmlMapping, live: XmlElement, desired: Desired): boolean | undefined {
  if (xml.matchesLive === false) return undefined;
  return xml.matchesLive?.(live, desired) ?? matches(xml, live, desired);
}

const formerNics = ({ former = [] }: XmlChange) => former.map(({ nics = [] }) => nics);

/** Returns whether that has changed anything. */
function editExtraXml(domain: XmlElement, change: XmlChange): boolean {
  const { inputs, changed, former = [] } = change;
  const before = structuredClone(domain);
  writeExtraXml(
    domain,
    inputs.extraXml,
    changed.has("extraXml") ? former.map(({ extraXml }) => extraXml) : [],
  );
  if (isDeepStrictEqual(domain, before)) return false;
  for (const { xml } of mappingsFor((input) => Boolean(inputs[input]))) {
    if (xml.sharedWithExtraXml) xml.write(domain, { ...change, former: [] });
  }
  return true;
}

/** Touches only what has changed. `defined` itself is left as it is. */
export function editDomain(
  defined: XmlElement,
  live: XmlElement | undefined,
  change: XmlChange,
): EditedDomain {
  const { inputs, imported, changed, disks, seed } = change;
  const domain = structuredClone(defined);
  const managed = { ...change.managed };
  const rewritten = new Set<InputName>();
  for (const { xml, own } of changedMappings(change)) {
    if (matches(xml, domain, change)) continue;
    xml.write(domain, change);
    for (const input of own) rewritten.add(input);
  }
  if (changed.has("name")) pinNvramPath(domain, live);
  if (changed.has("nics"))
    managed.macs = writeNics(domain, inputs.nics ?? [], managed.macs, imported, formerNics(change));
  // Rewriting these two drops elements that `extraXml` may have brought.
  if (changed.has("extraXml") || rewritten.has("machine") || rewritten.has("cpuMode")) {
    if (editExtraXml(domain, change)) rewritten.add("extraXml");
  }
  fitMemoryToNuma(domain, defined, change);
  if (disks) {
    const devices = writeDisks(domain, disks, managed.disks, imported, live);
    if (!imported) writeBootOrder(domain, devices, extraXmlHas(inputs.extraXml, "os/boot"));
    managed.disks = disks.map(({ record }) => record);
  }
  if (seed) {
    writeDrive(domain, seed.path, managed.drive, live);
    if (seed.path !== undefined && usesIgnition(inputs)) writeIgnition(domain, seed.path);
    managed.drive = seed.path;
  }
  if (change.cephPools?.length) writeCephLogins(domain, defined, change.cephPools);
  if (editBootOrder(domain, defined, change, managed)) rewritten.add("bootOrder");
  return { domain, managed, rewritten };
}

export function planLive(live: XmlElement, edited: EditedDomain, change: XmlChange): LivePlan {
  const { domain, managed: after, rewritten } = edited;
  const { managed: before, changed, disks, seed } = change;
  const plan: LivePlan = { steps: [], restartFor: [] };
  function add(input: InputName, steps: LiveStep[] | undefined) {
    if (steps) plan.steps.push(...steps.map((step) => ({ ...step, input })));
    else if (!plan.restartFor.includes(input)) plan.restartFor.push(input);
  }
  for (const { xml, own, cause } of changedMappings(change)) {
    const isCurrent = matchesLive(xml, live, change) ?? !own.some((input) => rewritten.has(input));
    if (!isCurrent) add(cause, xml.hotplug?.(live, domain, change));
  }
  if (changed.has("nics")) {
    const formerPartsOf = formerParts(live, formerNics(change), before.macs, change.imported);
    const nicsWith = (mac: string) =>
      change.inputs.nics?.filter((_nic, index) => after.macs[index] === mac) ?? [];
    const partsOf = (mac: string) => [...partsDeclaredBy(nicsWith(mac)), ...formerPartsOf(mac)];
    add("nics", nicSteps(live, domain, [...before.macs, ...after.macs], partsOf));
  }
  if (disks) add("disks", diskSteps(live, domain, [...before.disks, ...after.disks]));
  if (seed) add("cloudInit", driveSteps(live, domain, seed.path, before.drive));
  if (rewritten.has("extraXml")) add("extraXml", undefined);
  return plan;
}

/** The declared inputs that have a mapping: as declared, unless the definition or else `live` differs. */
export function observeMapped(defined: XmlElement, live: XmlElement | undefined, desired: Desired): Inputs {
  const { inputs } = desired;
  const observed = mappingsFor((input) => inputs[input] !== undefined).map(({ xml, own }) => {
    if (!matches(xml, defined, desired)) return xml.read(defined, desired);
    if (live && matchesLive(xml, live, desired) === false) return xml.read(live, desired);
    return Object.fromEntries(own.map((input) => [input, inputs[input]]));
  });
  return Object.assign({}, ...observed) as Inputs;
}
