/** The kinds of device that a VM boots from. Each device gets its own place, since `<os><boot>` means only one. */
import { isDeepStrictEqual } from "node:util";
import { add, attributeAt, dropNamed, element, ensure, find, findAll, type XmlElement } from "../../xml";
import { deviceFor, writeBootOrder } from "../disks/xml";
import type { Inputs } from "../fields";
import { type ManagedDevices, metadataOf } from "../metadata";
import { allDevices, devicesOf, macOf, pathOf } from "./devices";
import { extraXmlHas } from "./extra-input";
import type { Desired, XmlMapping } from "./mapping";

type Kind = NonNullable<Inputs["bootOrder"]>[number];

function kindOf({ name, attributes }: XmlElement): Kind | undefined {
  if (name === "interface") return "network";
  if (name !== "disk" || attributes.device === "floppy") return undefined;
  return attributes.device === "cdrom" ? "cdrom" : "hd";
}

const listedDisks = (domain: XmlElement, { disks }: ManagedDevices) =>
  disks.flatMap((record) => deviceFor(domain, record) ?? []);

/** The program's disks and NICs in its order, and then the others. The seed's drive boots nothing. */
function bootable(domain: XmlElement, managed: ManagedDevices): XmlElement[] {
  const all = allDevices(domain).filter(kindOf);
  const cards = managed.macs.flatMap((mac) => all.filter((device) => macOf(device) === mac));
  const isSeed = (device: XmlElement) => managed.drive !== undefined && pathOf(device) === managed.drive;
  return [...new Set([...listedDisks(domain, managed), ...cards, ...all])].filter(
    (device) => !isSeed(device),
  );
}

function placedDevices(domain: XmlElement): XmlElement[] {
  const placeOf = (device: XmlElement) => Number(attributeAt(device, "boot", "order"));
  return allDevices(domain)
    .filter(placeOf)
    .sort((a, b) => placeOf(a) - placeOf(b));
}

function bootOrderOf(domain: XmlElement): Kind[] {
  const kinds = findAll(domain, "os/boot").map(({ attributes }) => attributes.dev as Kind);
  return [...new Set([...kinds, ...placedDevices(domain).flatMap((device) => kindOf(device) ?? [])])];
}

/** The disk and the card that an imported VM boots from, unless its program lists them. A BIOS tries only one disk. */
function unlistedFirstDevices(domain: XmlElement, managed: ManagedDevices): XmlElement[] {
  const devices = [...placedDevices(domain), ...allDevices(domain)];
  return (["hd", "network"] as const)
    .flatMap((kind) => devices.find((device) => kindOf(device) === kind) ?? [])
    .filter(
      (device) => !listedDisks(domain, managed).includes(device) && !managed.macs.includes(macOf(device)),
    );
}

/** A kind of which the VM has no device makes no difference. */
function hasBootOrder(domain: XmlElement, kinds: Kind[], managed: ManagedDevices): boolean {
  const present = bootable(domain, managed).map(kindOf);
  const effective = (all: Kind[]) => [...new Set(all)].filter((kind) => present.includes(kind));
  return isDeepStrictEqual(effective(bootOrderOf(domain)), effective(kinds));
}

/** Without `bootOrder`, the VM goes back to booting from its disks in their order. */
function writeBootKinds(domain: XmlElement, { inputs, imported }: Desired, managed: ManagedDevices) {
  const { bootOrder, extraXml } = inputs;
  const ordered = [
    ...new Set([...(imported ? unlistedFirstDevices(domain, managed) : []), ...bootable(domain, managed)]),
  ];
  const ours = bootOrder
    ? allDevices(domain)
    : [...devicesOf(domain, "disk"), ...devicesOf(domain, "interface")];
  for (const device of ours.filter(kindOf)) dropNamed(device, "boot");
  const hasOwnOrder = extraXmlHas(extraXml, "os/boot");
  if (!hasOwnOrder) dropNamed(find(domain, "os"), "boot");
  if (!bootOrder) return writeBootOrder(domain, listedDisks(domain, managed), hasOwnOrder);

  const kinds = [...new Set(bootOrder)];
  const devices = kinds.flatMap((kind) => ordered.filter((one) => kindOf(one) === kind));
  writeBootOrder(domain, devices, false);
  // Given no order at all, libvirt boots from a disk.
  if (allDevices(domain).some((device) => find(device, "boot"))) return;
  for (const dev of kinds) add(ensure(domain, "os"), element("boot", { dev }));
}

/** Gives new devices their places too. Returns whether a changed `bootOrder` has put the kinds in another order. */
export function editBootOrder(
  domain: XmlElement,
  before: XmlElement,
  desired: Desired,
  managed: ManagedDevices,
): boolean {
  const { inputs, changed, former } = desired;
  const isChanged =
    changed?.has("bootOrder") && [inputs, ...(former ?? [])].some(({ bootOrder }) => bootOrder);
  const hasOtherDevices = (["disks", "nics", "extraXml"] as const).some((input) => changed?.has(input));
  if (!isChanged && !(inputs.bootOrder && hasOtherDevices)) return false;
  writeBootKinds(domain, desired, managed);
  return isChanged === true && !hasBootOrder(domain, bootOrderOf(before), managed);
}

export const bootOrderXml: XmlMapping = {
  read: (domain) => ({ bootOrder: bootOrderOf(domain) }),
  matches: (domain, { inputs }) =>
    !inputs.bootOrder || hasBootOrder(domain, inputs.bootOrder, metadataOf(domain)),
  matchesLive: false,
  // `editDomain` calls `editBootOrder` once the devices are in place.
  write: () => undefined,
};
