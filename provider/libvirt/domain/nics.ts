/** Network cards. A card is known by its MAC, which it keeps whatever else changes. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  attributeAt,
  dropNamed,
  element,
  find,
  findAll,
  put,
  setAttributes,
  textAt,
  type XmlElement,
} from "../xml";
import type { Nic } from "./fields";
import { type LiveStep, plug, unplug, updateDevice } from "./hotplug";
import { addDevice, devicesOf, dropDevices, macOf } from "./xml/devices";

export const allMacs = (domain: XmlElement): string[] => findAll(domain, "devices/interface").map(macOf);

/** The program's first, in its order, and then those that others have added. */
export function macsOf(domain: XmlElement, managed: string[]): string[] {
  const all = allMacs(domain);
  return [...new Set([...managed.filter((mac) => all.includes(mac)), ...all])];
}

const cardWith = (domain: XmlElement, mac: string): XmlElement | undefined =>
  devicesOf(domain, "interface").find((card) => macOf(card) === mac);

/** A running VM's card on a network also names that network's bridge. */
function sourceOf(card: XmlElement): Pick<Nic, "network" | "bridge"> {
  const { network, bridge } = find(card, "source")?.attributes ?? {};
  if (network !== undefined) return { network };
  return bridge === undefined ? {} : { bridge };
}

function hasSource(card: XmlElement, nic: Nic): boolean {
  const { network, bridge } = sourceOf(card);
  return network === nic.network && bridge === nic.bridge;
}

const modelOf = (card: XmlElement) => attributeAt(card, "model", "type");

/** A running VM's card takes on the port of its network, which is not the card's own. */
function portOf(card: XmlElement): Nic["virtualport"] {
  if (attributeAt(card, "virtualport", "type") !== "openvswitch") return undefined;
  return { type: "openvswitch", interfaceId: attributeAt(card, "virtualport/parameters", "interfaceid") };
}

function hasPort(card: XmlElement, { virtualport, network }: Nic, imported: boolean): boolean {
  const real = portOf(card);
  if (!virtualport) return !real || imported || network !== undefined;
  return (
    real !== undefined && (virtualport.interfaceId?.toLowerCase() ?? real.interfaceId) === real.interfaceId
  );
}

function hasModel(card: XmlElement, { model }: Nic, imported: boolean): boolean {
  return model === undefined ? imported || modelOf(card) === "virtio" : modelOf(card) === model.toLowerCase();
}

function matchesNic(card: XmlElement, nic: Nic, imported: boolean): boolean {
  return hasSource(card, nic) && hasModel(card, nic, imported) && hasPort(card, nic, imported);
}

/**
 * The card that each NIC of the program means, if the VM has it. A fixed MAC decides. Otherwise a NIC keeps
 * the card that is on its network, so that taking one out of the list leaves the others their addresses.
 */
function matchCards(domain: XmlElement, nics: Nic[], managed: string[], imported: boolean) {
  const cards = devicesOf(domain, "interface");
  const ours = (managed.length === 0 && imported ? cards.map(macOf) : managed).map((mac) =>
    cardWith(domain, mac),
  );
  const matches = nics.map(({ mac }) =>
    mac === undefined ? undefined : cardWith(domain, mac.toLowerCase()),
  );
  const passes: ((nic: Nic, index: number) => (XmlElement | undefined)[])[] = [
    (nic, index) => [ours[index]].filter((card) => card && hasSource(card, nic)),
    (nic) => ours.filter((card) => card && hasSource(card, nic)),
    (nic) => (imported ? cards.filter((card) => hasSource(card, nic)) : []),
    (_nic, index) => [ours[index]],
  ];
  for (const candidates of passes) {
    for (const [index, nic] of nics.entries()) {
      if (nic.mac !== undefined) continue;
      matches[index] ??= candidates(nic, index).find((card) => card && !matches.includes(card));
    }
  }
  return matches;
}

/** The MACs of the cards of an imported VM that the program's NICs mean. */
export function adoptNics(domain: XmlElement, nics: Nic[]): string[] {
  return matchCards(domain, nics, [], true).flatMap((card) => (card ? [macOf(card)] : []));
}

function readNic(card: XmlElement): Nic {
  return { ...sourceOf(card), model: modelOf(card), virtualport: portOf(card) };
}

/** The NICs as they are, in the program's spelling where they agree with it. Other people's are left out. */
export function observeNics(domain: XmlElement, nics: Nic[], managed: string[], imported: boolean): Nic[] {
  const cards = matchCards(domain, nics, managed, imported);
  const listed = nics.flatMap((nic, index) => {
    const card = cards[index];
    if (!card) return [];
    return matchesNic(card, nic, imported) ? [nic] : [{ ...readNic(card), mac: nic.mac }];
  });
  const unlisted = managed
    .flatMap((mac) => cardWith(domain, mac) ?? [])
    .filter((card) => !cards.includes(card));
  return [...listed, ...unlisted.map((card) => ({ ...readNic(card), mac: macOf(card) }))];
}

/** Made from the UUID, so that a repeat of an interrupted run, or the repair of a lost card, gives the same. */
function newMac(uuid: string, taken: string[]): string {
  for (let count = 0; ; count++) {
    const bytes = createHash("sha256").update(`${uuid} ${count}`).digest("hex").slice(0, 6);
    const mac = `52:54:00${bytes.replaceAll(/../g, ":$&")}`;
    if (!taken.includes(mac)) return mac;
  }
}

function writeCard(card: XmlElement, nic: Nic, imported: boolean): void {
  if (!hasSource(card, nic)) {
    setAttributes(card, { type: nic.network === undefined ? "bridge" : "network" });
    put(card, element("source", { network: nic.network, bridge: nic.bridge }));
    if (!nic.virtualport) dropNamed(card, "virtualport");
  }
  if (!hasModel(card, nic, imported) || modelOf(card) === undefined) {
    put(card, element("model", { type: nic.model?.toLowerCase() ?? "virtio" }));
    // Which slots fit depends on the model.
    dropNamed(card, "driver", "address");
  }
  if (!nic.virtualport && !imported) dropNamed(card, "virtualport");
  if (nic.virtualport && !hasPort(card, nic, imported)) {
    const { type, interfaceId: interfaceid } = nic.virtualport;
    put(
      card,
      element("virtualport", { type }, interfaceid !== undefined && element("parameters", { interfaceid })),
    );
  }
}

/** Returns the MACs of `nics`. */
export function writeNics(domain: XmlElement, nics: Nic[], managed: string[], imported: boolean): string[] {
  const cards = matchCards(domain, nics, managed, imported);
  const taken = [...allMacs(domain), ...nics.flatMap(({ mac }) => mac?.toLowerCase() ?? [])];
  const macs = nics.map((nic, index) => {
    const lost = [managed[index]].find((mac) => mac !== undefined && !taken.includes(mac));
    const address =
      nic.mac?.toLowerCase() ?? lost ?? newMac(textAt(domain, "uuid") ?? "", [...taken, ...managed]);
    const card = cards[index] ?? addDevice(domain, element("interface", {}, element("mac", { address })));
    writeCard(card, nic, imported);
    taken.push(macOf(card));
    return macOf(card);
  });
  const leaving = managed.filter((mac) => !macs.includes(mac)).map((mac) => cardWith(domain, mac));
  dropDevices(domain, leaving);
  return macs;
}

/** The MACs that `after` would have in a VM whose cards are `before`. That of a new card is left out. */
export function keptMacs(before: Nic[], macs: string[], after: Nic[]): (string | undefined)[] {
  const domain = element("domain", {});
  writeNics(
    domain,
    before.map((nic, index) => ({ ...nic, mac: macs[index] })),
    [],
    false,
  );
  return matchCards(domain, after, macs, false).map((card) => card && macOf(card));
}

/** What gives a running VM the defined cards among `macs`, or nothing if that takes a restart. */
export function nicSteps(live: XmlElement, defined: XmlElement, macs: string[]): LiveStep[] | undefined {
  const steps: LiveStep[] = [];
  for (const mac of new Set(macs)) {
    const [before, after] = [cardWith(live, mac), cardWith(defined, mac)];
    if (before && !after) steps.unshift(unplug(before));
    if (after && !before) steps.push(plug(after));
    if (!before || !after) continue;
    const nic = readNic(after);
    if (modelOf(before) !== nic.model || !hasPort(before, nic, false)) return undefined;
    if (isDeepStrictEqual(sourceOf(before), sourceOf(after))) continue;
    const moved = structuredClone(before);
    writeCard(moved, nic, true);
    steps.push(updateDevice(before, moved));
  }
  return steps;
}
