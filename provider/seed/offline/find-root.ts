/** Chooses the root filesystem among a disk's partitions, and opens it in the way that its type needs. */

import { ExtFilesystem } from "./ext";
import type { Filesystem } from "./filesystem";
import { GuestRoot } from "./guest-root";
import { type MountedFilesystem, withMounted } from "./mounted";
import { type Partition, partitionsOf } from "./partitions";

const EXT = ["ext2", "ext3", "ext4"];
const MOUNTED = ["xfs", "btrfs"];
const NAMES: Record<string, string> = {
  LVM2_member: "LVM",
  crypto_LUKS: "LUKS encryption",
  BitLocker: "BitLocker encryption",
  linux_raid_member: "RAID",
  xfs: "XFS",
  btrfs: "Btrfs",
};

/** Where Fedora, Ubuntu and Debian keep the root, when it is not Btrfs's default subvolume. */
const ROOT_SUBVOLUMES = ["root", "@", "@rootfs"];

async function isRoot(filesystem: Filesystem): Promise<boolean> {
  if ((await filesystem.stat("/etc"))?.kind !== "folder" || !(await filesystem.stat("/etc/passwd")))
    return false;
  return Boolean((await filesystem.stat("/bin")) ?? (await filesystem.stat("/usr")));
}

async function rootIn(filesystem: MountedFilesystem, type: string): Promise<Filesystem | undefined> {
  if (await isRoot(filesystem)) return filesystem;
  for (const name of type === "btrfs" ? ROOT_SUBVOLUMES : []) {
    if ((await filesystem.stat(`/${name}`))?.kind === "folder" && (await isRoot(filesystem.below(name)))) {
      return filesystem.below(name);
    }
  }
  return undefined;
}

function canMount(): boolean {
  return process.geteuid?.() === 0;
}

function describe({ name, type }: Partition): string {
  if (EXT.includes(type) || (MOUNTED.includes(type) && canMount()))
    return `${name} (${NAMES[type] ?? type}) has no Linux system`;
  if (MOUNTED.includes(type)) return `${name} holds ${NAMES[type]}, which only root can edit`;
  return `${name} holds ${NAMES[type] ?? type}, which cannot be edited`;
}

async function holdsRoot(disk: string, partition: Partition, signal: AbortSignal): Promise<boolean> {
  if (EXT.includes(partition.type)) return isRoot(new ExtFilesystem(disk, partition, signal));
  if (!MOUNTED.includes(partition.type) || !canMount()) return false;
  return (
    (await withMounted(disk, partition, signal, (mounted) => rootIn(mounted, partition.type))) !== undefined
  );
}

async function findRoot(disk: string, signal: AbortSignal): Promise<Partition> {
  const partitions = await partitionsOf(disk, signal);
  const roots: Partition[] = [];
  for (const partition of partitions) {
    if (await holdsRoot(disk, partition, signal)) roots.push(partition);
  }
  if (roots.length > 1)
    throw new Error(`It has a Linux system on each of ${roots.map(({ name }) => name).join(" and ")}.`);
  if (roots[0]) return roots[0];
  throw new Error(
    `No root filesystem was found: ${partitions.map(describe).join("; ") || "it holds nothing recognizable"}.`,
  );
}

export async function editRoot(
  disk: string,
  signal: AbortSignal,
  edit: (root: GuestRoot) => Promise<void>,
): Promise<void> {
  const partition = await findRoot(disk, signal);
  if (EXT.includes(partition.type)) {
    const filesystem = new ExtFilesystem(disk, partition, signal);
    return filesystem.editing(() => GuestRoot.edit(filesystem, edit));
  }
  return withMounted(disk, partition, signal, async (mounted) =>
    GuestRoot.edit((await rootIn(mounted, partition.type)) ?? mounted, edit),
  );
}
