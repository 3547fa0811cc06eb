/** Network cards. A card is known by its MAC, which it keeps whatever else changes. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { element, findAll, textAt, type XmlElement } from "../xml";
import type { Nic } from "./fields";
import { type LiveStep, plug, unplug, updateDevice } from "./hotplug";
import { addDevice, devicesOf, dropDevices, macOf } from "./xml/devices";
import {
  hasPort,
  hasSource,
  matchesNic,
  modelOf,
  type OptionalPart,
  partsDeclaredBy,
  readNic,
  writeCard,
} from "./xml/interface";

export const allMacs = (domain: XmlElement): string[] => findAll(domain, "devices/interface").map(macOf);

/** The program's first, in its order, and then those that others have added. */
export function macsOf(domain: XmlElement, managed: string[]): string[] {
  const all = allMacs(domain);
  return [...new Set([...managed.filter((mac) => all.includes(mac)), ...all])];
}

const cardWith = (domain: XmlElement, mac: string): XmlElement | undefined =>
  devicesOf(domain, "interface").find((card) => macOf(card) === mac);

/**
 * The card that each NIC of the program means, if the VM has it. A fixed MAC decides. Otherwise a NIC keeps
 * the card that is on its network, so that taking one out of the list leaves the others their addresses.
 */
export function matchCards(domain: XmlElement, nics: Nic[], managed: string[], imported: boolean) {
  const cards = devicesOf(domain, "interface");
  const ours = managed.map((mac) => cardWith(domain, mac));
  const matches = nics.map(({ mac }) =>
    mac === undefined ? undefined : cardWith(domain, mac.toLowerCase()),
  );
  const passes: ((nic: Nic, index: number) => (XmlElement | undefined)[])[] = [
    (nic, index) => [ours[index]].filter((card) => card && hasSource(card, nic)),
    (nic) => ours.filter((card) => card && hasSource(card, nic)),
    (nic) => {
      const alike = cards.filter((card) => hasSource(card, nic) && !matches.includes(card));
      return imported && alike.length === 1 ? alike : [];
    },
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

/** The MACs of the cards of an imported VM that the program's NICs mean. Their order counts only at the import. */
export function adoptNics(domain: XmlElement, nics: Nic[], isImporting: boolean): string[] {
  const candidates = isImporting ? devicesOf(domain, "interface").map(macOf) : [];
  return matchCards(domain, nics, candidates, true).flatMap((card) => (card ? [macOf(card)] : []));
}

/** The NICs as they are, in the program's spelling where they agree with it. Other people's are left out. */
export function observeNics(domain: XmlElement, nics: Nic[], managed: string[], imported: boolean): Nic[] {
  const cards = matchCards(domain, nics, managed, imported);
  const listed = nics.flatMap((nic, index) => {
    const card = cards[index];
    // The seed still has these, so a card that was lost or changed must not look like a change to the seed.
    const { mac, ip, gateway, dns } = nic;
    const seeded = { mac, ...(ip !== undefined && { ip, gateway, dns }) };
    if (!card) return nics.some((one) => one.ip !== undefined) ? [seeded] : [];
    return matchesNic(card, nic, imported)
      ? [nic]
      : [{ ...readNic(card, partsDeclaredBy([nic])), ...seeded }];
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

/** The optional parts of a card that the program's earlier NICs declared. An imported VM keeps them. */
export function formerParts(domain: XmlElement, former: Nic[][], managed: string[], imported: boolean) {
  const declared = (imported ? [] : former).flatMap((nics) =>
    matchCards(domain, nics, managed, false).map((card, index) => ({
      mac: card && macOf(card),
      nic: nics[index] ?? {},
    })),
  );
  return (mac: string): OptionalPart[] =>
    partsDeclaredBy(declared.filter((one) => one.mac === mac).map(({ nic }) => nic));
}

/** Returns the MACs of `nics`. */
export function writeNics(
  domain: XmlElement,
  nics: Nic[],
  managed: string[],
  imported: boolean,
  former: Nic[][] = [],
): string[] {
  const cards = matchCards(domain, nics, managed, imported);
  const partsOf = formerParts(domain, former, managed, imported);
  const taken = [...allMacs(domain), ...nics.flatMap(({ mac }) => mac?.toLowerCase() ?? [])];
  const macs = nics.map((nic, index) => {
    const lost = [managed[index]].find((mac) => mac !== undefined && !taken.includes(mac));
    const address =
      nic.mac?.toLowerCase() ?? lost ?? newMac(textAt(domain, "uuid") ?? "", [...taken, ...managed]);
    const card = cards[index] ?? addDevice(domain, element("interface", {}, element("mac", { address })));
    writeCard(card, nic, imported, [...partsDeclaredBy([nic]), ...partsOf(macOf(card))]);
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

/**
 * What gives a running VM the defined cards among `macs`, or nothing if that takes a restart.
 * @param partsOf The optional parts of a card that are ours. A running card also shows those of its network.
 */
export function nicSteps(
  live: XmlElement,
  defined: XmlElement,
  macs: string[],
  partsOf: (mac: string) => OptionalPart[] = () => [],
): LiveStep[] | undefined {
  const steps: LiveStep[] = [];
  for (const mac of new Set(macs)) {
    const [before, after] = [cardWith(live, mac), cardWith(defined, mac)];
    if (before && !after) steps.unshift(unplug(before));
    if (after && !before) steps.push(plug(after));
    if (!before || !after) continue;
    const [running, nic] = [readNic(before), readNic(after, partsOf(mac))];
    if (modelOf(before) !== nic.model || !hasPort(before, nic, false)) return undefined;
    // QEMU holds a macvtap device open, so it cannot be swapped for another.
    if (!isDeepStrictEqual(running.direct, nic.direct)) return undefined;
    if (matchesNic(before, nic, true)) continue;
    const changed = structuredClone(before);
    writeCard(changed, nic, true, partsOf(mac));
    const isTaken = (now: XmlElement) => matchesNic(cardWith(now, mac) ?? before, nic, true);
    steps.push(updateDevice(before, changed, isTaken));
  }
  return steps;
}
