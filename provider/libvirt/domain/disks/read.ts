/** A VM's disks as they are, in the program's terms. */
import type { XmlElement } from "../../xml";
import type { Disk, ExistingVm, Inputs } from "../fields";
import type { DiskRecord } from "../metadata";
import type { FoundVm } from "../plan";
import { devicesOf, pathOf } from "../xml/devices";
import { staysInPool } from "./diff";
import { formatFor, formatGiB, imageDigest, isSize, namedDisks } from "./list";
import { capacityOf } from "./volumes";
import { busOf, defaultBus, deviceFor, fileOf, formatOf, isCdrom, isVolume } from "./xml";

/** A detached disk keeps its entry: a gap would shift the default names, and hide that it is still ours. */
const DETACHED = "detached" as Disk["bus"];

/** Pairs an imported VM's disks with the program's: a `volume` by its file, and at the import the rest in order. */
export function adoptDisks(domain: XmlElement, inputs: Inputs, isImporting: boolean): DiskRecord[] {
  const free = new Set(devicesOf(domain, "disk").filter((device) => pathOf(device) !== undefined));
  function take(fits: (device: XmlElement) => boolean) {
    const device = [...free].find(fits);
    if (device) free.delete(device);
    return device;
  }
  const disks = namedDisks(inputs);
  const volumes = disks.map(({ volume }) =>
    take((one) => volume !== undefined && isVolume(volume, pathOf(one) ?? "")),
  );
  return disks.flatMap(({ name, volume, image, index }): DiskRecord[] => {
    const iso = /\.iso($|\?)/i.test(image ?? "");
    const device =
      volume === undefined
        ? take((one) => isImporting && isCdrom(one) === iso && one.attributes.type !== "network")
        : volumes[index];
    if (!device) return [];
    const origin = volume === undefined ? "adopted" : "attached";
    const path = pathOf(device) ?? "";
    return [{ name, path, format: formatOf(device), origin, ...(isCdrom(device) && { cdrom: true }) }];
  });
}

async function observeDisk({ vm, info }: FoundVm, declared: Disk, imported: boolean, record?: DiskRecord) {
  const device = record && deviceFor(info.defined, record);
  if (!device || (info.live && !deviceFor(info.live, record)))
    return { disk: { ...declared, bus: DETACHED } };
  const bytes = record.origin === "attached" ? undefined : await capacityOf(vm, info, record);
  const { sizeGiB, format, bus = imported ? undefined : defaultBus(record) } = declared;
  const disk = { ...declared };
  if (sizeGiB !== undefined && bytes !== undefined && !isSize(sizeGiB, bytes, record.path))
    disk.sizeGiB = formatGiB(bytes);
  // A snapshot puts a qcow2 file on top of a disk, whatever the disk is.
  if (format) disk.format = (record.origin === "made" ? record.format : formatOf(device)) as Disk["format"];
  if (bus !== undefined && bus !== busOf(device)) disk.bus = busOf(device);
  const isLost =
    record.origin === "made" && bytes === undefined && fileOf(info.defined, record) === record.path;
  return { disk, lost: isLost ? record : undefined };
}

/** Whether each disk that exists is known to have the image, format and pool that the program gives it. */
export function areMadeAsListed({ vm, metadata }: FoundVm, inputs: Inputs): boolean {
  return namedDisks(inputs).every((disk) => {
    const record = metadata.disks.find(({ name, origin }) => name === disk.name && origin === "made");
    if (!record || disk.volume !== undefined) return true;
    return (
      record.image === imageDigest(vm.uuid, disk) &&
      record.format === formatFor(disk, record) &&
      staysInPool(disk, record)
    );
  });
}

/** `lost` are those of our making whose volume has gone. */
export async function observeDisks(found: FoundVm, { inputs, imported }: ExistingVm) {
  const records = found.metadata.disks;
  const names = namedDisks(inputs).map(({ name }) => name);
  const recordAt = (index: number) => records.find(({ name }) => name === names[index]);
  const listed = await Promise.all(
    (inputs.disks ?? []).map((disk, index) => observeDisk(found, disk, imported, recordAt(index))),
  );
  const unlisted = records.filter(({ name }) => !names.includes(name));
  return {
    disks: [...listed.map(({ disk }) => disk), ...unlisted.map(({ name, path }) => ({ name, volume: path }))],
    lost: listed.flatMap(({ lost }) => lost ?? []),
  };
}
