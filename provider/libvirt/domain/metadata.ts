/**
 * What we know of a VM and libvirt does not. It lives in the domain's `<metadata>`, so it changes in the same
 * call as the hardware, and is right after a crash that state has missed. Users' VMs carry the spellings in
 * `readMetadata` and `withMetadata`: only add to them.
 */
import { NONCE_LABEL, OWNER_LABEL } from "../../lifecycle/marks";
import { add, drop, element, elementsIn, ensure, find, textAt, textOf, type XmlElement } from "../xml";

export const NAMESPACE = "urn:pulumi-private-cloud:domain";

/** Stored as it is spelled here, in the XML and in state. */
export interface DiskRecord {
  name: string;
  path: string;
  format: string;
  /** Only a `made` volume is ever deleted. An `adopted` one came with an imported VM. */
  origin: "made" | "attached" | "adopted";
  pool?: string;
  cdrom?: boolean;
  /** The `imageDigest` of what it was made from. Older disks have none. */
  image?: string;
  /** For a disk that was made again, the `imageDigest` that state had at the time. */
  previousImage?: string;
}

/** State has a copy of this part, spelled as it is here: an import writes nothing, and a VM can vanish. */
export interface ManagedDevices {
  disks: DiskRecord[];
  /** Of the NICs that we manage, in the program's order. */
  macs: string[];
  /** The path of the seed's drive. */
  drive?: string;
}

export interface Metadata extends ManagedDevices {
  nonce?: string;
  owner?: string;
  /** The VM has been defined, but has neither disks nor seed yet. */
  incomplete?: boolean;
  /** Counts the changes that need a restart. A running VM's own XML keeps the count that it started with. */
  revision: number;
  /** Our volumes that hold nothing of worth: those being written, and drives and disks that have been replaced. */
  disposable: string[];
  minionPublicKey?: string;
  /** The static addresses in the seed that the guest has. */
  addresses?: { mac: string; ip: string }[];
}

export const EMPTY_METADATA: Metadata = { revision: 0, disposable: [], disks: [], macs: [] };

const isOurs = (child: XmlElement) => Object.values(child.attributes).includes(NAMESPACE);

function recordOf({ attributes }: XmlElement): DiskRecord {
  const { name = "", path = "", format = "raw", origin, pool, cdrom, image, previousImage } = attributes;
  return {
    name,
    path,
    format,
    origin: origin === "made" || origin === "adopted" ? origin : "attached",
    ...(pool !== undefined && { pool }),
    ...(cdrom !== undefined && { cdrom: true }),
    ...(image !== undefined && { image }),
    ...(previousImage !== undefined && { previousImage }),
  };
}

/** A clone of one of our VMs has a copy of its metadata, which gives it no claim to anything. */
export function parseMetadata(root: XmlElement | undefined, uuid: string | undefined): Metadata | undefined {
  if (!root || root.attributes.uuid !== uuid) return undefined;
  const entries = (name: string) => elementsIn(root).filter((child) => child.name.split(":").at(-1) === name);
  const values = (name: string, key: string) => entries(name).flatMap((entry) => entry.attributes[key] ?? []);
  const [minionKey] = entries("minionKey");
  return {
    nonce: root.attributes[NONCE_LABEL],
    owner: root.attributes[OWNER_LABEL],
    incomplete: root.attributes.building === "yes",
    revision: Number(root.attributes.revision ?? 0),
    disks: entries("disk").map(recordOf),
    macs: values("nic", "mac"),
    drive: values("drive", "path")[0],
    disposable: values("scrap", "path"),
    addresses: entries("address").map(({ attributes: { mac = "", ip = "" } }) => ({ mac, ip })),
    minionPublicKey: minionKey && textOf(minionKey),
  };
}

export function readMetadata(domain: XmlElement | undefined): Metadata | undefined {
  return parseMetadata(elementsIn(find(domain, "metadata")).find(isOurs), textAt(domain, "uuid"));
}

/** A copy of `domain` that carries `metadata`. */
export function withMetadata(domain: XmlElement, metadata: Metadata): XmlElement {
  const { disks, macs, drive, disposable, minionPublicKey } = metadata;
  const attributes = {
    "xmlns:pc": NAMESPACE,
    uuid: textAt(domain, "uuid"),
    [NONCE_LABEL]: metadata.nonce,
    [OWNER_LABEL]: metadata.owner,
    building: metadata.incomplete ? "yes" : undefined,
    revision: metadata.revision,
  };
  const root = element(
    "pc:vm",
    attributes,
    disks.map((disk) => element("pc:disk", { ...disk, cdrom: disk.cdrom ? "yes" : undefined })),
    macs.map((mac) => element("pc:nic", { mac })),
    (metadata.addresses ?? []).map((address) => element("pc:address", address)),
    drive !== undefined && element("pc:drive", { path: drive }),
    disposable.map((path) => element("pc:scrap", { path })),
    minionPublicKey !== undefined && element("pc:minionKey", {}, minionPublicKey),
  );
  const copy = structuredClone(domain);
  const parent = ensure(copy, "metadata");
  drop(parent, isOurs);
  add(parent, root);
  return copy;
}

/** The metadata, with state's copy standing in for what an import has adopted or someone has erased. */
export function metadataOf(
  domain: XmlElement | undefined,
  inState?: ManagedDevices,
  imported = false,
): Metadata {
  const written = readMetadata(domain);
  if (!written) return { ...EMPTY_METADATA, ...inState };
  if (!imported || !inState) return written;
  return {
    ...written,
    disks: written.disks.length > 0 ? written.disks : inState.disks.filter(({ origin }) => origin !== "made"),
    macs: written.macs.length > 0 ? written.macs : inState.macs,
  };
}

export const managedDevices = ({ disks, macs, drive }: Metadata): ManagedDevices => ({ disks, macs, drive });

/** The paths of the volumes that go when the VM does. */
export function ownVolumes({ disks, drive, disposable }: Metadata): string[] {
  const made = disks.filter(({ origin }) => origin === "made").map(({ path }) => path);
  return [...new Set([...made, ...(drive === undefined ? [] : [drive]), ...disposable])];
}
