/** A VM's definition as each host of a move needs it. */
import { posix } from "node:path";
import { type Pool, sourceElement } from "../../storage";
import { dropNamed, find, findAll, setAttributes, type XmlElement } from "../../xml";
import { pathsOf } from "../disks/xml";
import { type Metadata, withMetadata } from "../metadata";
import { pathOf } from "../xml/devices";
import { type MoveRecord, withRecord } from "./record";

/** Where each volume is on the target, by its path on the source. */
export type NewPlaces = Map<string, { path: string; pool?: Pool }>;

/** What lies beneath a disk is left for libvirt to read from the disk itself. */
export function withNewPaths(domain: XmlElement, metadata: Metadata, places: NewPlaces): XmlElement {
  const pathFor = (path: string) => places.get(path)?.path ?? path;
  const copy = withMetadata(domain, {
    ...metadata,
    disks: metadata.disks.map((record) => {
      const { path = record.path, pool } = places.get(record.path) ?? {};
      return { ...record, path, pool: record.pool && (pool?.name ?? record.pool) };
    }),
    drive: metadata.drive && pathFor(metadata.drive),
    disposable: metadata.disposable.filter((path) => places.has(path)).map(pathFor),
  });
  for (const disk of findAll(copy, "devices/disk")) {
    const [source, old = ""] = [find(disk, "source"), pathOf(disk)];
    const { path = old, pool } = places.get(old) ?? {};
    if (!source || (path === old && pool?.type !== "rbd")) continue;
    dropNamed(disk, "backingStore");
    const moved = sourceElement(path, pool && [pool]);
    setAttributes(source, moved.attributes);
    if (pool?.type !== "rbd") continue;
    // Each host logs in to Ceph with a secret of its own.
    for (const parent of [disk, source]) dropNamed(parent, "auth", "host");
    source.children.push(...moved.children);
  }
  for (const { attributes } of findAll(copy, "sysinfo/entry")) {
    if (attributes.file !== undefined) attributes.file = pathFor(attributes.file);
  }
  return copy;
}

/** Pairs the volumes that the metadata names with those of the same name that someone has given the VM. */
export function placesByName(domain: XmlElement, { disks, drive }: Metadata): NewPlaces {
  const inUse = pathsOf(domain);
  const recorded = [...disks.map(({ path }) => path), ...(drive === undefined ? [] : [drive])];
  return new Map(
    recorded.flatMap((old) => {
      const path = inUse.includes(old)
        ? old
        : inUse.find((one) => posix.basename(one) === posix.basename(old));
      return path === undefined ? [] : [[old, { path }]];
    }),
  );
}

/** Holds the VM's name and the record on the host that does not have the VM. Starting it would harm nothing. */
export function placeholder(domain: XmlElement, record: MoveRecord | undefined): XmlElement {
  const copy = structuredClone(domain);
  dropNamed(copy, "metadata");
  // Undefining a VM deletes the state of its TPM.
  dropNamed(
    find(copy, "devices"),
    "disk",
    "interface",
    "hostdev",
    "filesystem",
    ...(record?.ownsTpm ? [] : ["tpm"]),
  );

  return withRecord(copy, record);
}
