/** Finding volumes, and the single calls that make and remove them. */
import { posix } from "node:path";
import { coalesced } from "../coalesce";
import type { Host } from "../host";
import { ignoring, isLibvirtError, type VolumeRef } from "../rpc";
import { attributeAt, element, mayMention, parseXml, renderXml, textAt } from "../xml";
import {
  findPool,
  holdsDevices,
  holdsFiles,
  isFolder,
  listPools,
  type Pool,
  RBD,
  refreshPool,
  requireActive,
  retryWhileBusy,
} from "./pools";
import { diskTypeOf } from "./sources";
import { poolCalls, volumeCalls } from "./api";

export type VolumeFormat = "qcow2" | "raw";

export interface Backing {
  path: string;
  format: string;
}

export interface Volume {
  ref: VolumeRef;
  name: string;
  /** The pool's name. */
  pool: string;
  path: string;
  /** libvirt's guess from the first bytes. A guest can make a raw volume look like anything. */
  format: string;
  /** The disk's size, if `format` is right. */
  capacityBytes: number;
  fileBytes: number;
  /** The room that the file takes on the host. */
  allocatedBytes: number;
  backing?: Backing;
  /** In seconds, by the host's clock. */
  modifiedAt: number;
}

const MIB = 2 ** 20;

/** Rounded up to whole MiB, which every format can hold exactly. */
export const bytesOfGiB = (gib: number): number => Math.ceil(gib * 1024) * MIB;

/** The size that a guest sees, when the volume is attached in this format. */
export function sizeOf(volume: Volume, format: string): number {
  return format === "raw" ? volume.fileBytes : volume.capacityBytes;
}

/** An ISO image is a raw one. */
export const detectedFormat = ({ format }: Volume): string => (format === "iso" ? "raw" : format);

function parseVolume(ref: VolumeRef, xml: string): Volume {
  const root = parseXml(xml);
  const capacityBytes = Number(textAt(root, "capacity"));
  const { type } = root.attributes;
  // That of a logical volume is the origin of a snapshot, which QEMU never opens.
  const backingPath = type === "block" ? undefined : textAt(root, "backingStore/path");
  const path = textAt(root, "target/path") ?? ref.key;
  // The other network pools give a URL or an address.
  const isInCeph = type === "network" && /^[^/:]+\//.test(path);
  return {
    ref,
    name: ref.name,
    pool: ref.pool,
    path: isInCeph ? RBD + path : path,
    format: attributeAt(root, "target/format", "type") ?? "raw",
    capacityBytes,
    fileBytes: Number(textAt(root, "physical") ?? capacityBytes),
    allocatedBytes: Number(textAt(root, "allocation")),
    backing: backingPath
      ? { path: backingPath, format: attributeAt(root, "backingStore/format", "type") ?? "raw" }
      : undefined,
    modifiedAt: Number(textAt(root, "target/timestamps/mtime")),
  };
}

/** `undefined` also where libvirt still lists a volume whose file has gone. */
async function xmlOf(host: Host, ref: VolumeRef): Promise<string | undefined> {
  return (await host.call(volumeCalls.xml, { volume: ref, flags: 0 }).catch(ignoring("noVolume")))?.xml;
}

export async function describeVolume(host: Host, ref: VolumeRef): Promise<Volume | undefined> {
  const xml = await xmlOf(host, ref);
  return xml === undefined ? undefined : parseVolume(ref, xml);
}

export async function currentVolume(host: Host, ref: VolumeRef): Promise<Volume> {
  return parseVolume(ref, (await host.call(volumeCalls.xml, { volume: ref, flags: 0 })).xml);
}

/** What libvirt lists, which lacks files that came since it last read the folder. */
export async function listVolumes(host: Host, pool: Pool): Promise<VolumeRef[]> {
  return (await host.call(poolCalls.listVolumes, { pool: pool.ref, wanted: 1, flags: 0 })).volumes;
}

export async function listedVolume(host: Host, pool: Pool, name: string): Promise<VolumeRef | undefined> {
  return (await host.call(volumeCalls.lookupByName, { pool: pool.ref, name }).catch(ignoring("noVolume")))
    ?.volume;
}

export async function describeIfListed(host: Host, pool: Pool, name: string): Promise<Volume | undefined> {
  const ref = await listedVolume(host, pool, name);
  return ref && describeVolume(host, ref);
}

/** `undefined` is proof: libvirt has read the pool's folder again. A stopped pool is an error. */
export async function findVolume(host: Host, pool: Pool, name: string): Promise<Volume | undefined> {
  requireActive(pool);
  const find = () => describeIfListed(host, pool, name);
  const findAfresh = () => refreshPool(host, pool).then(find);
  // libvirt describes a device as it last saw it, and fails to describe an RBD image that has gone.
  if (holdsDevices(pool)) return findAfresh();
  return (await (pool.type === "rbd" ? find().catch(ignoring("system")) : find())) ?? findAfresh();
}

/**
 * @param reference A path on the host, or `POOL/NAME`.
 * @returns `undefined` also for a file in no pool, which libvirt cannot see.
 */
export async function lookUpVolume(host: Host, reference: string): Promise<Volume | undefined> {
  if (isFolder(reference)) {
    const listed = await host.call(volumeCalls.lookupByPath, { path: reference }).catch(ignoring("noVolume"));
    const pool = listed && diskTypeOf(reference) === "block" && (await findPool(host, listed.volume.pool));
    if (pool && holdsDevices(pool)) return findVolume(host, pool, listed.volume.name);
    if (listed) return describeVolume(host, listed.volume);
  }
  const pool = await findPool(host, posix.dirname(reference));
  return pool && findVolume(host, pool, posix.basename(reference));
}

const describeAll = coalesced(async (host) => {
  const pools = (await listPools(host)).filter((pool) => pool.active && holdsFiles(pool));
  const inPool = async (pool: Pool) =>
    Promise.all((await listVolumes(host, pool)).map(async (ref) => ({ ref, text: await xmlOf(host, ref) })));
  // A pool can be stopped or undefined while it is being read.
  const volumes = await Promise.all(
    pools.map((pool) => inPool(pool).catch(ignoring("noPool", "operationInvalid"))),
  );
  return volumes.flatMap((some) => some ?? []);
});

/** The volumes in running pools that libvirt knows to be backed by one of these files. */
export async function overlaysOn(host: Host, paths: string[]): Promise<Volume[]> {
  if (paths.length === 0) return [];
  return (await describeAll(host))
    .flatMap(({ ref, text }) => (text !== undefined && mayMention(text, paths) ? parseVolume(ref, text) : []))
    .filter(({ backing }) => backing && paths.includes(backing.path));
}

/** Why the pool cannot have a volume of this name, if it cannot. */
export function nameProblem({ type }: Pool, name: string): string | undefined {
  if (type === "logical" && !/^(?!-|snapshot|pvmove)[\w.+-]+$/.test(name))
    return "in LVM it may hold only letters, digits and _ . + -, and not start with -, snapshot or pvmove.";
  if (type === "zfs" && !/^[\w.:-]+$/.test(name))
    return "in ZFS it may hold only letters, digits and _ . : -.";
  return type === "rbd" && name.includes("@")
    ? "in Ceph it may hold no @, which names a snapshot."
    : undefined;
}

export function volumeXml(
  pool: Pool,
  name: string,
  format: VolumeFormat,
  bytes: number,
  backing?: Backing,
): string {
  // ZFS refuses a size that is not whole blocks.
  const sizeBytes = holdsFiles(pool) ? bytes : Math.ceil(bytes / MIB) * MIB;
  return renderXml(
    element(
      "volume",
      {},
      element("name", {}, name),
      element("capacity", { unit: "bytes" }, sizeBytes),
      // With less, a logical volume would be a snapshot, which breaks once that much has been written.
      element("allocation", { unit: "bytes" }, pool.type === "logical" ? sizeBytes : 0),
      element(
        "target",
        {},
        element("format", { type: format }),
        // libvirt would choose version 0.10, which cannot discard or hold bitmaps.
        format === "qcow2" && element("compat", {}, "1.1"),
        element("permissions", {}, element("mode", {}, "0600")),
      ),
      backing &&
        element(
          "backingStore",
          {},
          element("path", {}, backing.path),
          element("format", { type: backing.format }),
        ),
    ),
  );
}

export async function allocate(host: Host, ...volume: Parameters<typeof volumeXml>): Promise<VolumeRef> {
  const [[pool], xml] = [volume, volumeXml(...volume)];
  return (await host.call(volumeCalls.create, { pool: pool.ref, xml, flags: 0 })).volume;
}

/** Waits while libvirt is still writing or copying the volume, as it may be for a client that has died. */
export function removeVolume(host: Host, ref: VolumeRef): Promise<void> {
  return retryWhileBusy(host, "operationInvalid", async () => {
    try {
      await host.call(volumeCalls.delete, { volume: ref, flags: 0 }).catch(ignoring("noVolume"));
    } catch (error) {
      // A stopped pool gives the same kind of error as a busy volume.
      const pool = isLibvirtError(error, "operationInvalid") && (await findPool(host, ref.pool));
      if (pool) requireActive(pool);
      throw error;
    }
  });
}
