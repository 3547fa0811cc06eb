/** The Linux programs that editing a disk needs. */

import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { InputError } from "../../lifecycle/errors";
import type { SeedSettings } from "../schema";
import { seedMethod } from "../settings";

/** Each with its Debian package. FUSE and mounting are optional, so their programs are not here. */
const REQUIRED = {
  "qemu-img": "qemu-utils",
  "qemu-nbd": "qemu-utils",
  sfdisk: "fdisk",
  blkid: "util-linux",
  debugfs: "e2fsprogs",
  e2fsck: "e2fsprogs",
};

/** Debian keeps several of them where an ordinary user's PATH does not look. */
const SYSTEM_FOLDERS = ["/usr/sbin", "/sbin"];

export function canAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function findTool(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), ...SYSTEM_FOLDERS];
  return folders.map((folder) => join(folder, name)).find((path) => canAccess(path, constants.X_OK));
}

/** Throws an `InputError` that names what is missing, if these settings need programs that are not here. */
export function requireSeedTools(settings: Pick<SeedSettings, "seed">): void {
  if (seedMethod(settings) !== "qemu-nbd") return;
  if (process.platform !== "linux") {
    throw new InputError("seed", '"qemu-nbd" works only where Pulumi runs on Linux. Use seed: "cloud-init".');
  }
  const missing = Object.entries(REQUIRED).filter(([name]) => !findTool(name));
  if (missing.length === 0) return;
  const names = missing.map(([name]) => name).join(", ");
  const packages = [...new Set(missing.map(([, from]) => from))].join(" ");
  throw new InputError(
    "seed",
    `"qemu-nbd" needs ${names} on this machine. Install what is missing (on Debian: apt install ${packages}), or use seed: "cloud-init".`,
  );
}
