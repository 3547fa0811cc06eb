/**
 * The disks and cards of an imported VM that its program does not list. Only the import pairs them with entries by
 * position. A later entry has to name its device, or it is a new one.
 */
import { InputError } from "../../lifecycle/errors";
import { textAt, type XmlElement } from "../xml";
import { diskError } from "./disks/list";
import type { PlannedDisk } from "./disks/plan";
import { deviceFor, isCdrom } from "./disks/xml";
import type { Nic } from "./fields";
import type { Metadata } from "./metadata";
import { matchCards } from "./nics";
import { devicesOf, macOf, pathOf } from "./xml/devices";
import { hasSource } from "./xml/interface";

/** @returns A warning for each new disk that may have been meant as one that the VM has. */
export function checkAddedDisks(domain: XmlElement, metadata: Metadata, disks: PlannedDisk[]): string[] {
  const known = [...metadata.disks, ...disks.flatMap(({ record, create }) => (create ? [] : record))];
  const listed = known.map((record) => deviceFor(domain, record));
  const unlisted = devicesOf(domain, "disk").filter(
    (one) => !listed.includes(one) && !isCdrom(one) && pathOf(one),
  );
  const entryFor = (device: XmlElement) => `{ volume: ${JSON.stringify(pathOf(device))} }`;
  return disks.flatMap(({ disk, create }) => {
    if (!create || unlisted.length === 0 || known.some(({ name }) => name === disk.name)) return [];
    // Our disks are known by their serials.
    const namesake = unlisted.find((device) => textAt(device, "serial") === disk.name);
    if (namesake) {
      const problem = `is the serial of a disk that the VM has. To mean that disk, write ${entryFor(namesake)}. For a new one, choose another name.`;
      throw diskError(disk, "name", problem);
    }
    return `disks[${disk.index}] is added as a new disk. To mean one that the VM has, write ${unlisted.map(entryFor).join(" or ")}.`;
  });
}

/** @returns A warning for each new card that may have been meant as one that the VM has. */
export function checkAddedNics(domain: XmlElement, { macs }: Metadata, nics: Nic[]): string[] {
  const cards = matchCards(domain, nics, macs, true);
  const unlisted = devicesOf(domain, "interface").filter(
    (card) => !cards.includes(card) && !macs.includes(macOf(card)) && card.attributes.type !== "user",
  );
  const choices = (some: XmlElement[]) => some.map((card) => `mac: "${macOf(card)}"`).join(" or ");
  return nics.flatMap((nic, index) => {
    if (cards[index] || nic.mac !== undefined || unlisted.length === 0) return [];
    const alike = unlisted.filter((card) => hasSource(card, nic));
    if (alike.length === 0)
      return `nics[${index}] is added as a new card. To mean one that the VM has, give it ${choices(unlisted)}.`;
    throw new InputError(
      ["nics", index],
      `could be any of ${alike.length} cards that the VM has. Give it ${choices(alike)}, or another mac for a new card.`,
    );
  });
}
