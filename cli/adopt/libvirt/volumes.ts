import { formatOf } from "../../../provider/libvirt/domain/disks/xml";
import { ownVolumes } from "../../../provider/libvirt/domain/metadata";
import { devicesOf, pathOf } from "../../../provider/libvirt/domain/xml/devices";
import type { Host } from "../../../provider/libvirt/host";
import {
  bytesOfGiB,
  detectedFormat,
  listVolumes,
  sizeOf,
  type Volume,
} from "../../../provider/libvirt/storage";
import { LOCK_INFIX } from "../../../provider/libvirt/storage/lock";
import { listPools } from "../../../provider/libvirt/storage/pools";
import { describeVolume } from "../../../provider/libvirt/storage/volumes";
import { provider } from "../../../provider/libvirt/volume";
import { CannotAdopt, type Description, type Kind, Reference } from "../kind";
import { definedVms } from "./definitions";

/** With the fewest digits that mean this size. */
function sizeGiBOf(bytes: number): number {
  const exact = bytes / 2 ** 30;
  const shorter = [0, 1, 2, 3, 4].map((digits) => Math.floor(exact * 10 ** digits) / 10 ** digits);
  return shorter.find((gib) => bytesOfGiB(gib) === bytesOfGiB(exact)) ?? exact;
}

/** @param attachedAs The format that a VM is told, where one has the volume. */
function describe(volume: Volume, attachedAs: string | undefined): Description {
  const { name, pool, backing } = volume;
  const format = detectedFormat(volume);
  if (volume.format === "iso" || !["qcow2", "raw"].includes(format))
    throw new CannotAdopt(`its format is ${volume.format}`);
  if (attachedAs !== undefined && attachedAs !== format)
    throw new CannotAdopt(`it is attached as ${attachedAs}, and looks like ${format}`);
  return {
    inputs: {
      name,
      pool: new Reference(pool, "pool", pool, "name"),
      sizeGiB: sizeGiBOf(sizeOf(volume, format)),
      format,
    },
    unmanaged: backing ? [`its backing file ${backing.path}`] : [],
  };
}

export const volumes: Kind<Host> = {
  name: "volume",
  className: "LibvirtVolume",
  definition: provider.definition,
  reachedBy: "uri",
  async list({ session: host }) {
    const vms = await definedVms(host);
    const disks = vms.flatMap(({ defined }) => devicesOf(defined, "disk"));
    const formats = new Map(disks.map((disk) => [pathOf(disk), formatOf(disk)]));
    const partsOfVms = new Set(vms.flatMap(({ metadata }) => (metadata ? ownVolumes(metadata) : [])));
    // A volume can carry no mark, so that of its VM stands in.
    const ofMarkedVms = new Set(vms.flatMap(({ metadata }) => metadata?.disks.map(({ path }) => path) ?? []));
    const pools = (await listPools(host)).filter(({ active }) => active);
    const refs = (await Promise.all(pools.map((pool) => listVolumes(host, pool)))).flat();
    const described = await Promise.all(refs.map((ref) => describeVolume(host, ref)));
    return described
      .filter((volume) => volume !== undefined)
      .map((volume) => {
        const { name, path } = volume;
        const isPart = partsOfVms.has(path) || name.startsWith("pulumi-base-") || name.includes(LOCK_INFIX);
        return {
          id: path,
          name,
          marked: isPart || ofMarkedVms.has(path),
          describe() {
            if (isPart) throw new CannotAdopt("it goes with a VM that this package made");
            return describe(volume, formats.get(path));
          },
        };
      });
  },
};
