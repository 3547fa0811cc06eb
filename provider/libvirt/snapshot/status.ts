/** What a snapshot holds, and what libvirt cannot take one of. */
import type { VmInfo } from "../domain/api";
import { formatOf, pathsOf, targetOf } from "../domain/disks/xml";
import { pathOf } from "../domain/xml/devices";
import { attributeAt, find, findAll, type XmlElement } from "../xml";
import type { Snapshot } from "./api";

/** From this version on, libvirt takes the snapshot of any UEFI VM that is off. */
const STOPPED_UEFI_SINCE = 9_003_000;

const STOP_IT = "Stop the VM for the snapshot, with running: false.";

/** The disks that a snapshot holds, and a restore takes back. */
export const writableDisks = (domain: XmlElement | undefined): XmlElement[] =>
  findAll(domain, "devices/disk").filter((disk) => find(disk, "source") && !find(disk, "readonly"));

export const fileOrTarget = (disk: XmlElement): string => pathOf(disk) ?? targetOf(disk);

/** The seed's drive and the CD-ROMs, without which a snapshot's memory cannot be restored. */
export function mediaIn({ domain, hasMemory }: Snapshot): string[] {
  const disks = writableDisks(domain).flatMap(pathsOf);
  return hasMemory ? pathsOf(domain).filter((path) => !disks.includes(path)) : [];
}

function diskProblem(domain: XmlElement): string | undefined {
  const disks = writableDisks(domain);
  if (disks.length === 0) return "it has no disk to keep one in. Give it a qcow2 disk.";
  const other = disks.find((disk) => formatOf(disk) !== "qcow2");
  if (other) {
    return `its disk ${fileOrTarget(other)} is ${formatOf(other)}, and only qcow2 can hold one. Use qcow2 for every disk.`;
  }
  const leftOut = disks.find((disk) => find(disk, "shareable") ?? disk.attributes.snapshot === "no");
  return (
    leftOut &&
    `its disk ${fileOrTarget(leftOut)} is shareable or has snapshot='no', and no disk can be left out. Detach it first.`
  );
}

function firmwareProblem({ defined, live }: VmInfo, version: number): string | undefined {
  const os = find(live ?? defined, "os");
  if (attributeAt(os, "loader", "type") !== "pflash" || attributeAt(os, "nvram", "format") === "qcow2")
    return undefined;
  if (version < STOPPED_UEFI_SINCE && attributeAt(defined, "os/loader", "type") === "pflash") {
    return "its definition names a UEFI loader, which libvirt before 9.3 refuses. Upgrade libvirt, or leave loader.path out.";
  }
  return live && `it is running with UEFI, whose variables are in a raw file. ${STOP_IT}`;
}

/** Saving the memory works as a migration does, and the same devices prevent it. */
function memoryProblem({ state, live }: VmInfo): string | undefined {
  if (state === "pmsuspended") return "its guest is suspended. Wake it first.";
  if (findAll(live, "devices/hostdev").some(({ attributes }) => attributes.type !== "usb"))
    return `it is running with a device of the host, whose state cannot be saved. ${STOP_IT}`;
  if (findAll(live, "devices/filesystem/driver").some(({ attributes }) => attributes.type === "virtiofs"))
    return `it is running with a shared folder, whose state cannot be saved. ${STOP_IT}`;
  return undefined;
}

export function whyNoSnapshot(info: VmInfo, version: number): string | undefined {
  const problem =
    diskProblem(info.live ?? info.defined) ?? firmwareProblem(info, version) ?? memoryProblem(info);
  return problem && `libvirt cannot take a snapshot of this VM: ${problem}`;
}
