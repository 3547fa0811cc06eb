/**
 * What we know of a VM and libvirt does not. It lives in the domain's own metadata, so it changes in the same
 * call as the hardware, and is right after a crash that state has missed. Users' VMs carry it: only add to it.
 */
import { NONCE_LABEL, OWNER_LABEL } from "../../../lifecycle/marks";
import { element, elementsIn, find, textAt, textOf, type XmlElement } from "../../xml";
import { add, drop, ensure } from "./edit";

export const NAMESPACE = "urn:pulumi-private-cloud:domain";

export interface DiskRecord {
  name: string;
  path: string;
  format: string;
  /** Only a `made` volume is ever deleted. An `adopted` one came with an imported VM. */
  origin: "made" | "attached" | "adopted";
  pool?: string;
  cdrom?: boolean;
}

/** The part of the ledger that state has a copy of: an import writes nothing, and a VM can vanish. */
export interface Holdings {
  disks: DiskRecord[];
  /** Of the NICs that we manage, in the program's order. */
  macs: string[];
  /** The path of the seed's drive. */
  drive?: string;
}

export interface Ledger extends Holdings {
  nonce?: string;
  owner?: string;
  /** The VM has been defined, but has neither disks nor seed yet. */
  building?: boolean;
  /** Counts the changes that need a restart. A running VM's own XML keeps the count that it started with. */
  revision: number;
  /** Our volumes that hold nothing of worth: those being written, and drives that have been replaced. */
  scrap: string[];
  minionPublicKey?: string;
}

const isLedger = (child: XmlElement) => Object.values(child.attributes).includes(NAMESPACE);

function recordOf({ attributes }: XmlElement): DiskRecord {
  const { name = "", path = "", format = "raw", origin, pool, cdrom } = attributes;
  return {
    name,
    path,
    format,
    origin: origin === "made" || origin === "adopted" ? origin : "attached",
    ...(pool !== undefined && { pool }),
    ...(cdrom !== undefined && { cdrom: true }),
  };
}

/** A clone of one of our VMs has a copy of its ledger, which gives it no claim to anything. */
export function readLedger(domain: XmlElement): Ledger | undefined {
  const root = elementsIn(find(domain, "metadata")).find(isLedger);
  if (!root || root.attributes.uuid !== textAt(domain, "uuid")) return undefined;
  const entries = (name: string) => elementsIn(root).filter((child) => child.name.split(":").at(-1) === name);
  const values = (name: string, key: string) => entries(name).flatMap((entry) => entry.attributes[key] ?? []);
  const [minionKey] = entries("minionKey");
  return {
    nonce: root.attributes[NONCE_LABEL],
    owner: root.attributes[OWNER_LABEL],
    building: root.attributes.building === "yes",
    revision: Number(root.attributes.revision ?? 0),
    disks: entries("disk").map(recordOf),
    macs: values("nic", "mac"),
    drive: values("drive", "path")[0],
    scrap: values("scrap", "path"),
    minionPublicKey: minionKey && textOf(minionKey),
  };
}

export function writeLedger(domain: XmlElement, ledger: Ledger): void {
  const attributes = {
    "xmlns:pc": NAMESPACE,
    uuid: textAt(domain, "uuid"),
    [NONCE_LABEL]: ledger.nonce,
    [OWNER_LABEL]: ledger.owner,
    building: ledger.building ? "yes" : undefined,
    revision: ledger.revision,
  };
  const root = element(
    "pc:vm",
    attributes,
    ledger.disks.map((disk) => element("pc:disk", { ...disk, cdrom: disk.cdrom ? "yes" : undefined })),
    ledger.macs.map((mac) => element("pc:nic", { mac })),
    ledger.drive !== undefined && element("pc:drive", { path: ledger.drive }),
    ledger.scrap.map((path) => element("pc:scrap", { path })),
    ledger.minionPublicKey !== undefined && element("pc:minionKey", {}, ledger.minionPublicKey),
  );
  const metadata = ensure(domain, "metadata");
  drop(metadata, isLedger);
  add(metadata, root);
}

/** The ledger, with state's copy standing in for what an import has adopted or someone has erased. */
export function ledgerOf(
  domain: XmlElement | undefined,
  copy: Holdings | undefined,
  imported: boolean,
): Ledger {
  const written = domain && readLedger(domain);
  if (!written) return { revision: 0, scrap: [], disks: [], macs: [], ...copy };
  if (!imported || !copy) return written;
  return {
    ...written,
    disks: written.disks.length > 0 ? written.disks : copy.disks.filter(({ origin }) => origin !== "made"),
    macs: written.macs.length > 0 ? written.macs : copy.macs,
  };
}

export const holdingsOf = ({ disks, macs, drive }: Ledger): Holdings => ({ disks, macs, drive });

/** The paths of the volumes that go when the VM does. */
export function ownVolumes({ disks, drive, scrap }: Ledger): string[] {
  const made = disks.filter(({ origin }) => origin === "made").map(({ path }) => path);
  return [...new Set([...made, ...(drive === undefined ? [] : [drive]), ...scrap])];
}

export const revisionOf = (domain: XmlElement | undefined): number =>
  (domain && readLedger(domain)?.revision) ?? 0;

export function isRestartPending(defined: XmlElement, live: XmlElement | undefined): boolean {
  return live !== undefined && readLedger(defined) !== undefined && revisionOf(defined) !== revisionOf(live);
}
