/** Disks and CD-ROMs in a domain's XML. */
import { posix } from "node:path";
import { cephLogin, diskTypeOf, isFolder, pathInSource, type Pool, sourceElement } from "../../storage";
import {
  add,
  attributeAt,
  descendants,
  dropNamed,
  element,
  ensure,
  find,
  findAll,
  put,
  setAttributes,
  textAt,
  type XmlElement,
} from "../../xml";
import type { Disk } from "../fields";
import { type LiveStep, plug, unplug, updateDevice } from "../hotplug";
import type { DiskRecord } from "../metadata";
import { addDevice, allDevices, devicesOf, dropDevices, pathOf } from "../xml/devices";

type Bus = NonNullable<Disk["bus"]>;

/** An entry of `disks`, and the volume that it is. */
export interface ListedDisk {
  disk: Disk;
  record: DiskRecord;
}

/** With the files beneath a disk, since a snapshot puts a new one on top. */
export const pathsOf = (parent: XmlElement | undefined): string[] =>
  descendants(parent, "source").flatMap((source) => pathInSource(source) ?? []);

export const busOf = (device: XmlElement) => attributeAt(device, "target", "bus") as Bus;
export const targetOf = (device: XmlElement): string => attributeAt(device, "target", "dev") ?? "";
export const formatOf = (device: XmlElement): string => attributeAt(device, "driver", "type") ?? "raw";
export const isCdrom = (device: XmlElement): boolean => device.attributes.device === "cdrom";
export const defaultBus = ({ cdrom }: Pick<DiskRecord, "cdrom">): Bus => (cdrom ? "scsi" : "virtio");

/** virtio cuts a serial after 20 characters. */
const serialFor = ({ name, origin }: DiskRecord) =>
  origin === "made" && /^[\w.-]{1,20}$/.test(name) ? name : undefined;

/** The serial finds a disk that someone has moved to another file, so the stale one is not attached again. */
export function deviceFor(domain: XmlElement, record: DiskRecord): XmlElement | undefined {
  const devices = devicesOf(domain, "disk");
  const serial = serialFor(record);
  return (
    devices.find((device) => pathOf(device) === record.path) ??
    devices.find((device) => serial !== undefined && textAt(device, "serial") === serial) ??
    devices.find((device) => record.origin !== "attached" && pathsOf(device).includes(record.path))
  );
}

/** Whether a disk's `volume` may mean this file. Only the host knows where a pool's folder is. */
export function isVolume(reference: string, path: string): boolean {
  return isFolder(reference) ? reference === path : posix.basename(reference) === posix.basename(path);
}

/** Not the record's own path once someone has moved the disk, or put a snapshot on top of it. */
export function fileOf(domain: XmlElement, record: DiskRecord): string {
  const device = deviceFor(domain, record);
  return (device && pathOf(device)) ?? record.path;
}

/** a, b, … z, aa, ab, … */
function letters(index: number): string {
  return (index >= 26 ? letters(Math.floor(index / 26) - 1) : "") + String.fromCharCode(97 + (index % 26));
}

function firstFree<T>(make: (index: number) => T, taken: (T | undefined)[]): T {
  for (let index = 0; ; index++) if (!taken.includes(make(index))) return make(index);
}

const controllersOf = (domain: XmlElement, type: string) =>
  findAll(domain, "devices/controller").filter(({ attributes }) => attributes.type === type);

/** libvirt's own choice of SCSI controller is one that cloud kernels have no driver for. */
function scsiController(domain: XmlElement): string {
  const controllers = controllersOf(domain, "scsi").map(({ attributes }) => attributes);
  const found = controllers.find(({ model }) => model?.startsWith("virtio"))?.index;
  const taken = controllers.map(({ index }) => index);
  const index = found ?? firstFree(String, taken);
  if (!found) addDevice(domain, element("controller", { type: "scsi", index, model: "virtio-scsi" }));
  return index;
}

/** The names and addresses of `running`, the other disks of the running VM, are passed over too. */
function assignTarget(domain: XmlElement, device: XmlElement, bus: Bus, running: XmlElement[]): void {
  dropNamed(device, "target", "address");
  const others = [...findAll(domain, "devices/disk"), ...running];
  const prefix = { virtio: "vd", ide: "hd", scsi: "sd", sata: "sd", usb: "sd" }[bus];
  const dev = firstFree((index) => prefix + letters(index), others.map(targetOf));
  add(device, element("target", { dev, bus }));
  if (bus !== "scsi") return;
  const controller = scsiController(domain);
  const addresses = others.filter((other) => busOf(other) === "scsi").map((other) => find(other, "address"));
  const units = addresses
    .filter((at) => at?.attributes.controller === controller)
    .map((at) => at?.attributes.unit);
  const unit = firstFree(String, units);
  add(device, element("address", { type: "drive", controller, bus: 0, target: 0, unit }));
}

/** The format is always stated: a guest can write any header into a raw disk, and libvirt must not believe it. */
function newDevice(record: DiskRecord): XmlElement {
  const { path, format, cdrom } = record;
  const serial = serialFor(record);
  return element(
    "disk",
    { type: diskTypeOf(path), device: cdrom ? "cdrom" : "disk" },
    element("driver", { name: "qemu", type: format, discard: cdrom ? undefined : "unmap" }),
    sourceElement(path),
    cdrom && element("readonly"),
    serial !== undefined && element("serial", {}, serial),
  );
}

/** Without a `bus`, a disk that the VM has stays where it is. */
function writeDisk(domain: XmlElement, record: DiskRecord, bus?: Bus, live?: XmlElement): XmlElement {
  const device = deviceFor(domain, record) ?? addDevice(domain, newDevice(record));
  bus ??= busOf(device) ?? defaultBus(record);
  // A disk that only the definition has lost goes back to where the running VM has it.
  const running = findAll(live, "devices/disk").filter(
    (other) => other !== (live && deviceFor(live, record)),
  );
  if (bus !== busOf(device)) assignTarget(domain, device, bus, running);
  if (record.origin === "attached") setAttributes(ensure(device, "driver"), { type: record.format });
  return device;
}

/** Whether the volume of `after` can take the place of that of `before` in the same device. */
function isSuccessor(before: DiskRecord, after: DiskRecord): boolean {
  if (Boolean(before.cdrom) !== Boolean(after.cdrom)) return false;
  const attached = [before, after].filter(({ origin }) => origin === "attached").length;
  return attached === 0 ? before.name === after.name : attached === 2 && Boolean(after.cdrom);
}

/** Returns the devices of `disks`. Those of `before` that are not among them are detached. */
export function writeDisks(
  domain: XmlElement,
  disks: ListedDisk[],
  before: DiskRecord[],
  imported: boolean,
  live?: XmlElement,
) {
  const staying = before.filter(({ path }) => disks.some(({ record }) => record.path === path));
  const kept = staying.map((record) => deviceFor(domain, record));
  const arriving = new Set(
    disks.map(({ record }) => record).filter(({ path }) => !pathsOf(domain).includes(path)),
  );
  for (const old of before) {
    const device = deviceFor(domain, old);
    if (!device || kept.includes(device)) continue;
    const successor = [...arriving].find((record) => isSuccessor(old, record));
    if (successor && arriving.delete(successor)) insert(device, successor);
    else dropDevices(domain, [device]);
  }
  return disks.map(({ disk, record }) =>
    writeDisk(domain, record, disk.bus ?? (imported ? undefined : defaultBus(record)), live),
  );
}

/** Boots from `devices` in order, unless the XML has an order of its own. */
export function writeBootOrder(domain: XmlElement, devices: XmlElement[], ownOrder: boolean): void {
  if (ownOrder) return devices.forEach((device) => dropNamed(device, "boot"));
  if (devices.length > 0) dropNamed(find(domain, "os"), "boot");
  const others = allDevices(domain).filter((device) => !devices.includes(device));
  const taken = others.map((device) => attributeAt(device, "boot", "order"));
  for (const device of devices) {
    const order = firstFree((index) => String(index + 1), taken);
    taken.push(order);
    setAttributes(ensure(device, "boot"), { order });
  }
}

function isPluggable(live: XmlElement, device: XmlElement): boolean {
  if (busOf(device) !== "scsi") return busOf(device) === "virtio" || busOf(device) === "usb";
  const index = attributeAt(device, "address", "controller");
  return controllersOf(live, "scsi").some(({ attributes }) => attributes.index === index);
}

/** The CD-ROM drive of `domain` that differs from this one in its disc at most. */
function sameDrive(domain: XmlElement, drive: XmlElement | undefined): XmlElement | undefined {
  const identity = (one: XmlElement) =>
    [isCdrom(one), busOf(one), targetOf(one), textAt(one, "serial")].join();
  if (!drive || !isCdrom(drive)) return undefined;
  return devicesOf(domain, "disk").find((other) => identity(other) === identity(drive));
}

/** What gives a running VM the defined disks among `records`, or nothing if that takes a restart. */
export function diskSteps(
  live: XmlElement,
  defined: XmlElement,
  records: DiskRecord[],
): LiveStep[] | undefined {
  const steps: LiveStep[] = [];
  const changedDrives = new Set<XmlElement>();
  for (const record of new Map(records.map((one) => [one.path, one])).values()) {
    const [running, listed] = [deviceFor(live, record), deviceFor(defined, record)];
    const [before, after] = [running ?? sameDrive(live, listed), listed ?? sameDrive(defined, running)];
    const device = before ?? after;
    if (before && after && sameDrive(defined, before) === after) {
      const path = pathOf(after);
      // A disc that the guest has ejected stays out until there is another.
      const isEjected = pathOf(before) === undefined && records.filter((one) => one.path === path).length > 1;
      if (path === undefined || path === pathOf(before) || isEjected || changedDrives.has(after)) continue;
      changedDrives.add(after);
      steps.push(updateDevice(before, withDiscOf(after, before)));
    } else if (before && after) {
      const sameFile = pathOf(before) === pathOf(after);
      if (busOf(before) !== busOf(after) || (sameFile && formatOf(before) !== formatOf(after)))
        return undefined;
      // Another volume has taken over the name, and with it the serial.
      if (!sameFile && records.some((other) => other.name === record.name && other.path !== record.path))
        return undefined;
    } else if (device) {
      // A disk that is made again is not pulled from under the guest.
      const isRebuilt = records.some(
        (other) =>
          other.path !== record.path && other.name === record.name && other.previousImage !== undefined,
      );
      if (isRebuilt || !isPluggable(live, device)) return undefined;
      if (before) steps.unshift(unplug(device));
      else steps.push(plug(device));
    }
  }
  return steps;
}

const driveRecord = (path: string): DiskRecord => ({
  name: "",
  path,
  format: "raw",
  origin: "attached",
  cdrom: true,
});

function insert(device: XmlElement, { path, format }: Pick<DiskRecord, "path" | "format">): XmlElement {
  setAttributes(device, { type: diskTypeOf(path) });
  setAttributes(ensure(device, "driver"), { type: format });
  dropNamed(device, "backingStore", "auth");
  put(device, sourceElement(path));
  return device;
}

/** A copy of the running `drive` that holds the disc of the `defined` one. */
function withDiscOf(defined: XmlElement, drive: XmlElement): XmlElement {
  const changed = insert(structuredClone(drive), { path: pathOf(defined) ?? "", format: formatOf(defined) });
  put(changed, structuredClone(ensure(defined, "source")));
  return changed;
}

/** Tells the disks in Ceph that `before` did not have how to reach it. */
export function writeCephLogins(domain: XmlElement, before: XmlElement, pools: Pool[]): void {
  for (const device of devicesOf(domain, "disk")) {
    const path = pathOf(device);
    if (path !== undefined && !pathsOf(before).includes(path))
      ensure(device, "source").children.push(...cephLogin(path, pools));
  }
}

/** Puts the seed's drive in the place of the one before. */
export function writeDrive(
  domain: XmlElement,
  path: string | undefined,
  before: string | undefined,
  live?: XmlElement,
) {
  const device = before === undefined ? undefined : deviceFor(domain, driveRecord(before));
  if (path === undefined) dropDevices(domain, [device]);
  else if (device) insert(device, driveRecord(path));
  else writeDisk(domain, driveRecord(path), undefined, live);
}

/** Changes the disc in a running VM, so that a reboot from inside the guest finds the new seed too. */
export function driveSteps(
  live: XmlElement,
  defined: XmlElement,
  path?: string,
  before?: string,
): LiveStep[] {
  const driveIn = (domain: XmlElement, disc?: string) => disc && deviceFor(domain, driveRecord(disc));
  const [running, listed] = [driveIn(live, before), driveIn(defined, path)];
  return running && listed ? [updateDevice(running, withDiscOf(listed, running))] : [];
}
