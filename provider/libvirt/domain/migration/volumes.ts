/** What becomes of each volume of a VM that moves. Nothing here changes a volume. */
import { posix } from "node:path";
import type { End } from "../../../lifecycle/definition";
import { InputError } from "../../../lifecycle/errors";
import type { Host } from "../../host";
import {
  diskTypeOf,
  findPool,
  findVolume,
  holdsFiles,
  stagingPoolOf,
  lookUpVolume,
  type Pool,
  type PoolFinder,
  sizeOf,
  type Volume,
} from "../../storage";
import { refreshPool } from "../../storage/pools";
import { attributeAt, find, findAll, type XmlElement } from "../../xml";
import { DEFAULT_POOL, namedDisks, stemIn, volumeName } from "../disks/list";
import { formatOf, targetOf } from "../disks/xml";
import type { Inputs } from "../fields";
import { ownVolumes } from "../metadata";
import type { FoundVm } from "../plan";
import { isFromExtraXml, pathOf } from "../xml/devices";

export interface MovingVolume {
  volume: Volume;
  format: string;
  /** The size that the guest sees. */
  sizeBytes: number;
  backing?: { volume: Volume; format: string };
  /** It is another resource's, or other VMs may write to it, so the move may not copy it. */
  mustBeThere: boolean;
  readOnly: boolean;
  /** Its target, such as `vda`, if QEMU is writing to it and so has to be the one that copies it. */
  liveDisk?: string;
  /** A preview has no pool on the target if that has yet to be defined or started. */
  pools: { source: Pool; target?: Pool };
  /** What a copy is called. With the VM's UUID in it, the move may delete it again. */
  copyName: string;
  /** The target's volume of the same name. */
  namesake?: Volume;
}

export const cannotMove = (problem: string): InputError =>
  new InputError("uri", `the VM cannot move, since ${problem}`);

interface Use {
  device?: XmlElement;
  /** The device, if the running VM has it. */
  running?: XmlElement;
}

/** By path. Outside Ceph, a disk on the network has none, and is the same disk from every host. */
function volumesInUse({ info, metadata }: FoundVm): Map<string, Use> {
  const own = ownVolumes({ ...metadata, disposable: [] });
  const uses = new Map<string, Use>(own.map((path) => [path, {}]));
  for (const domain of [info.defined, info.live]) {
    for (const device of findAll(domain, "devices/disk")) {
      const path = pathOf(device);
      if (path !== undefined) uses.set(path, { device, running: domain === info.live ? device : undefined });
      if (device.attributes.type !== "volume" || !find(device, "source")) continue;
      throw cannotMove(
        `its disk ${targetOf(device)} is given by pool and volume. Give its path, with \`virsh edit\`.`,
      );
    }
  }
  return uses;
}

/** libvirt's account of a running disk is QEMU's. That of a pool is as old as its last refresh. */
async function backingOf(host: Host, volume: Volume, format: string, running?: XmlElement) {
  const store = find(running, "backingStore");
  const inPool = format === "qcow2" ? volume.backing : undefined;
  const path = store ? pathOf(store) : inPool?.path;
  if (path === undefined) return undefined;
  const backing = await lookUpVolume(host, path);
  const backingFormat = attributeAt(store, "format", "type") ?? inPool?.format ?? "raw";
  const isChain = store ? find(store, "backingStore/source") : backingFormat === "qcow2" && backing?.backing;
  if (backing && !isChain) return { volume: backing, format: backingFormat };
  throw cannotMove(
    `${volume.path} is an overlay on ${path}, which ${backing ? "is an overlay too" : "is in no pool"}. ` +
      "Merge them with `virsh blockpull`.",
  );
}

/** Our own volumes go where the program would make them. The others stay in their folder, or their pool. */
async function targetPool(
  target: Host,
  found: FoundVm,
  inputs: Inputs,
  from: Pool,
  path: string,
  open: PoolFinder,
) {
  const record = found.metadata.disks.find((one) => one.path === path);
  const disk = namedDisks(inputs).find(({ name }) => name === record?.name);
  if (disk && record?.origin === "made") return open(target, disk.pool, disk.poolField);
  const isGivenByPath = record?.origin === "attached" && !disk?.volume?.match(/^[^/]/);
  const isOurs = record?.origin !== "attached" && path.includes(found.vm.uuid);
  const inFolder = isOurs ? undefined : await findPool(target, posix.dirname(path));
  const same = inFolder ?? (isOurs || isGivenByPath ? undefined : await findPool(target, from.name));
  if (!same && record?.origin === "attached") return undefined;
  const pool = await open(target, same?.name ?? inputs.pool ?? DEFAULT_POOL, "pool");
  // An Ignition config has to be a file, whatever the VM's pool holds.
  const needsFiles = holdsFiles(from) && pool !== undefined && !holdsFiles(pool);
  return needsFiles ? open(target, await stagingPoolOf(target), "pool") : pool;
}

export async function planVolumes(found: FoundVm, target: Host, inputs: Inputs, open: PoolFinder) {
  const { vm, info, metadata } = found;
  const { host: source } = vm;
  const refreshed = new Set<string>();
  const planned: MovingVolume[] = [];
  for (const [path, { device, running }] of volumesInUse(found)) {
    const record = metadata.disks.find((one) => one.path === path);
    const readOnly = find(device, "readonly") !== undefined;
    const from = await findPool(source, posix.dirname(path));
    if (!from && (readOnly || diskTypeOf(path) === "network")) continue;
    if (!from) throw cannotMove(`${path} is in no pool. Define a pool for its folder.`);
    if (from.active && !refreshed.has(from.name)) await refreshPool(source, from);
    refreshed.add(from.name);
    const volume = await findVolume(source, from, posix.basename(path));
    if (!volume)
      throw cannotMove(`its volume ${path} has gone. Run \`pulumi up --refresh\` with the old uri first.`);

    const format = device ? formatOf(device) : (record?.format ?? "raw");
    const liveDisk = running && !readOnly ? targetOf(running) : undefined;
    const pool = await targetPool(target, found, inputs, from, path, open);
    const isOthers = record?.origin === "attached" || (device !== undefined && isFromExtraXml(device));
    const mustBeThere = isOthers || find(device, "shareable") !== undefined;
    const hasUuid = volume.name.includes(vm.uuid);
    planned.push({
      volume,
      format,
      sizeBytes: liveDisk === undefined ? sizeOf(volume, format) : await vm.capacityOf(liveDisk),
      backing: mustBeThere ? undefined : await backingOf(source, volume, format, running),
      mustBeThere,
      readOnly,
      liveDisk,
      pools: { source: from, target: pool?.active ? pool : undefined },
      copyName: hasUuid
        ? volume.name
        : volumeName(stemIn(pool, info.name), vm.uuid, device ? targetOf(device) : "disk", format),
      namesake: pool?.active ? await findVolume(target, pool, volume.name) : undefined,
    });
  }
  return planned;
}

/** The target's way to a volume that stays where it is, or nothing if the volume is to be copied. */
export function sharedVolume(
  hosts: Record<End, Host>,
  moving: MovingVolume,
  isShared: boolean,
): Volume | undefined {
  const { volume, namesake, mustBeThere, readOnly, backing, format } = moving;
  const { label } = hosts.target.location;
  const isSameDisc = mustBeThere && readOnly && namesake?.fileBytes === volume.fileBytes;
  if (namesake && (isShared || isSameDisc)) {
    if (!backing || namesake.path === volume.path) return namesake;
    throw cannotMove(
      `the overlay ${volume.path} has another path on ${label}. Mount the pool at the same path.`,
    );
  }
  if (mustBeThere) {
    throw cannotMove(
      `${volume.path} is attached to it, and is not its own to copy. ${label} ` +
        `${namesake ? "has only another volume of that name" : "has no pool with that volume"}. Keep the volume ` +
        "in a pool that both hosts share, or detach it first.",
    );
  }
  if (isShared) throw cannotMove(`${label} shares the pool of ${volume.path}, but cannot see that volume.`);
  if (namesake?.name === moving.copyName) {
    throw cannotMove(
      `${label} has a volume ${namesake.path} of its own, perhaps from an earlier migration by hand. ` +
        "If it is out of date, delete it there with `virsh vol-delete`.",
    );
  }
  const { source, target } = moving.pools;
  if (source.type === "rbd")
    throw cannotMove(`${volume.path} is in Ceph, and its pool on ${label} is not that one.`);
  if (holdsFiles(source) !== (!target || holdsFiles(target)) || target?.type === "rbd") {
    throw cannotMove(
      `${volume.path} cannot be copied from a pool of type ${source.type} to one of type ${target?.type ?? "dir"}. ` +
        "Choose a pool of the same type.",
    );
  }
  if (format === "qcow2" || format === "raw") return undefined;
  throw cannotMove(`${volume.path} is a ${format} image, and only qcow2 and raw disks are copied.`);
}
