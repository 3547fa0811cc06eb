/** Reads the formula's sizes, and the disk and NIC profiles under `virt`. */
import { withoutUndefined } from "../core/inputs";
import type { ClusterNicArgs, ClusterSizeArgs } from "../libvirt/cluster-args";
import type { DiskArgs } from "../libvirt/devices";
import type { Setting } from "./setting";

/** The profile of a size that names none. The pillar may define its own. */
export const DEFAULT_PROFILE = "default";

const DISK_DEFAULTS = { format: "qcow2", bus: "virtio", clone: "full" } as const;
export const defaultDisks = (): DiskArgs[] => [{ name: "system", sizeGiB: 8, ...DISK_DEFAULTS }];
export const defaultNics = (): ClusterNicArgs[] => [{ name: "eth0", bridge: "br0", model: "virtio" }];

const NIC_KEYS = ["name", "bridge", "network", "type", "source", "model"];

/** Outside these, the writer had another unit in mind. */
const MEMORY_MIB = { min: 64, max: 2 ** 22 };
const DISK_MIB = { min: 64, max: 2 ** 27 };

function mebibytes(setting: Setting, { min, max }: typeof MEMORY_MIB, noun: string): number {
  const size = setting.wholeNumber("MiB");
  if (size < min)
    setting.warn(`this is ${size} MiB of ${noun}. If ${size} GiB is meant, write ${size * 1024}.`);
  if (size >= max)
    setting.warn(`this is ${Math.round(size / 2 ** 20)} TiB of ${noun}, since the unit is MiB.`);
  return size;
}

/** The name in `setting`, which must be one of `known`. */
export function nameAmong(setting: Setting, known: string[], table: string): string {
  const name = setting.text();
  if (known.includes(name)) return name;
  const fix = known.length > 0 ? `Use one of: ${known.join(", ")}.` : "Add it there.";
  return setting.fail(`"${name}" is not in ${table}. ${fix}`);
}

export function sizeOf(size: Setting, diskProfiles: string[], nicProfiles: string[]): ClusterSizeArgs {
  const [disks, nics] = [size.get("disk_profile"), size.get("net_profile")];
  return {
    vcpus: size.require("cpu", "Give the number of CPUs.").wholeNumber(),
    memoryMiB: mebibytes(size.require("ram", "Give the memory in MiB."), MEMORY_MIB, "memory"),
    diskProfile: disks ? nameAmong(disks, diskProfiles, "virt:disk") : DEFAULT_PROFILE,
    nicProfile: nics ? nameAmong(nics, nicProfiles, "virt:nic") : DEFAULT_PROFILE,
  };
}

/** A disk profile is a list of maps with one key each. */
const membersOf = (profile: Setting) => profile.items().flatMap((item) => item.entries());

export function disksOf(
  profile: Setting,
  locate: (image: Setting, index: number) => string | undefined,
): DiskArgs[] {
  const disks = membersOf(profile).map((disk, index) => {
    const image = disk.get("image");
    const size = image || index === 0 ? disk.get("size") : disk.require("size", "Give the size in MiB.");
    return withoutUndefined<DiskArgs>({
      name: disk.key,
      image: image && locate(image, index),
      sizeGiB: size && mebibytes(size, DISK_MIB, "disk") / 1024,
      format: disk.get("format")?.oneOf(["qcow2", "raw"]) ?? DISK_DEFAULTS.format,
      bus: disk.get("model")?.oneOf(["virtio", "scsi", "sata", "ide", "usb"]) ?? DISK_DEFAULTS.bus,
      clone: DISK_DEFAULTS.clone,
      pool: disk.get("pool")?.text(),
    });
  });
  return disks.length > 0
    ? disks
    : profile.fail("lists no disk. Add one, such as `- system: { size: 8192 }`.");
}

function attachmentOf(nic: Setting): Pick<ClusterNicArgs, "bridge" | "network"> {
  const [bridge, network] = [nic.get("bridge"), nic.get("network")];
  if (bridge && network) nic.fail("has both bridge and network. Keep one.");
  if (network) return { network: network.text() };
  if (bridge) return { bridge: bridge.text() };
  if (nic.get("type")?.oneOf(["bridge", "network"]) === "network") {
    return { network: nic.require("source", "Give the network's name.").text() };
  }
  return { bridge: nic.get("source")?.text() ?? "br0" };
}

function nicOf(nic: Setting, name: string | undefined): ClusterNicArgs {
  const switchType = nic.get("virtualport")?.require("type", "Set it to openvswitch.");
  return withoutUndefined({
    name,
    ...attachmentOf(nic),
    model: nic.get("model")?.text() ?? "virtio",
    virtualport: switchType && { type: switchType.oneOf(["openvswitch"]) },
  });
}

/** Whether this is one NIC's own keys, and not NICs by their names. */
function isOneNic(item: Setting): boolean {
  const isAttribute = (key: string) => NIC_KEYS.includes(key) && item.peek(key)?.kind !== "map";
  return item.keys().some((key) => key === "virtualport" || isAttribute(key));
}

export function nicsOf(profile: Setting): ClusterNicArgs[] {
  return profile.items().flatMap((item) => {
    return isOneNic(item)
      ? nicOf(item, item.get("name")?.text())
      : item.entries().map((nic) => nicOf(nic, nic.key));
  });
}
