/** Small disk images for the offline editor, made and read back by the kernel rather than by the editor. */
import { copyFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import {
  type SeedSettings,
  type SeededDiskRequest,
  minionKeyFor,
  withSeededDisk,
} from "../../../provider/seed";
import { execFileSync } from "../../support/child-process";
import { scratchFolder } from "../../support/scratch";

const MIB = 1 << 20;

export const KEY =
  "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl zoë@desk";

export const SYSTEM = `
  mkdir -p bin etc/sudoers.d etc/systemd/system home/old root usr
  printf 'root:x:0:0::/root:/bin/sh\\nold:x:1000:1000::/home/old:/bin/sh\\n' >etc/passwd
  printf 'root:x:0:\\nshadow:x:42:\\nold:x:1000:\\n' >etc/group
  printf 'root:*:::::::\\n' >etc/shadow; chmod 640 etc/shadow; chown 0:42 etc/shadow
  printf '127.0.0.1 localhost\\n127.0.1.1 template\\n' >etc/hosts
  echo template >etc/hostname
  chown 1000:1000 home/old
`;

export function sh(script: string, cwd: string, env = {}) {
  return execFileSync("unshare", ["--mount", "sh", "-ec", script], {
    cwd,
    env: { ...process.env, ...env },
    encoding: "utf8",
    stdio: "pipe",
  }).trimEnd();
}

function inMount(file: string, script: string) {
  return `mkdir -p mnt; mount -o loop ${file} mnt; (cd mnt; ${script}\n); umount mnt`;
}

/** A file that holds one filesystem, filled by a script that runs in its root. */
export function filesystem(mkfs: string, fill = SYSTEM, sizeMiB = 16) {
  const folder = scratchFolder();
  sh(`truncate -s ${sizeMiB}M fs.raw; ${mkfs} -q fs.raw; ${inMount("fs.raw", fill)}`, folder);
  return join(folder, "fs.raw");
}

/** A disk with these 16 MiB files as its partitions, which lie at `offsetOf`. */
export function partitioned(table: "gpt" | "dos", parts: string[]) {
  const folder = scratchFolder();
  const lines = parts.map((_, index) => `start=${offsetOf(index) / 512}, size=16MiB`);
  const copies = parts.map(
    (part, index) => `dd if=${part} of=disk.raw bs=1M seek=${offsetOf(index) / MIB} conv=notrunc,sparse`,
  );
  sh(
    `truncate -s ${2 + 16 * parts.length}M disk.raw; printf 'label: ${table}\\n${lines.join("\\n")}\\n' | sfdisk -q disk.raw; ${copies.join(";")}`,
    folder,
  );
  return join(folder, "disk.raw");
}

export const offsetOf = (index: number) => (1 + 16 * index) * MIB;

export const operation = (signal = new AbortController().signal) => ({ signal, progress() {} });

/** Seeds a raw image, and returns a copy of what would be uploaded. */
export async function seed(image: string, settings: SeedSettings, request: Partial<SeededDiskRequest> = {}) {
  const result = join(scratchFolder(), "volume");
  const all = { seed: "qemu-nbd" as const, ...settings };
  await withSeededDisk(
    {
      settings: all,
      name: "vm",
      minionKey: await minionKeyFor(all),
      image: { path: image, format: "raw" },
      volume: { format: "raw" },
      ...request,
    },
    operation(),
    ({ path }) => copyFile(path, result),
  );
  return result;
}

/** Checks the filesystem in a raw disk, then runs a script in its root and returns the lines that it prints. */
export function inDisk(disk: string, script: string, { offset = 0, check = "e2fsck -fn" } = {}) {
  const cut = offset
    ? `dd if=${disk} of=part.raw bs=1M skip=${offset / MIB} conv=sparse`
    : `cp ${disk} part.raw`;
  return sh(`${cut}; ${check} part.raw >&2; ${inMount("part.raw", script)}`, dirname(disk)).split("\n");
}
