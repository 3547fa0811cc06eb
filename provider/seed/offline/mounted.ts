/** XFS and Btrfs through a loop mount, which needs root. */

import * as fs from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { hasCode } from "../../lifecycle/errors";
import { type Attributes, type Entry, type Filesystem, SELINUX_ATTRIBUTE, labelIn } from "./filesystem";
import type { Partition } from "./partitions";
import { findTool, MountError, run, tryRun, whileMounted } from "./tools";

/** Takes a folder, the disk, the type and the options. Its mount is in a namespace that ends with it. */
const MOUNT = `exec unshare --mount /bin/sh -c '
mount -t "$3" -o "$4" "$2" "$1/mount" && { : >"$1/ready"; read -r _; umount "$1/mount"; }
rm -f "$1/ready"
rmdir "$1/mount" "$1"' sh "$@"`;

/** Copies of one image share a UUID, and Btrfs cannot be told to overlook that. */
const oneAtATime = pLimit(1);

export class MountedFilesystem implements Filesystem {
  constructor(
    private readonly top: string,
    private readonly signal: AbortSignal,
  ) {}

  /** The same filesystem, seen from one of its top folders. */
  below(name: string): MountedFilesystem {
    return new MountedFilesystem(join(this.top, name), this.signal);
  }

  async stat(path: string): Promise<Entry | undefined> {
    try {
      const stats = await fs.lstat(this.top + path);
      const plainKind = stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "other";
      return {
        kind: stats.isSymbolicLink() ? "link" : plainKind,
        mode: stats.mode & 0o7777,
        uid: stats.uid,
        gid: stats.gid,
      };
    } catch (error) {
      if (hasCode(error, "ENOENT")) return undefined;
      throw error;
    }
  }

  read(path: string): Promise<Buffer> {
    return fs.readFile(this.top + path);
  }

  readLink(path: string): Promise<string> {
    return fs.readlink(this.top + path);
  }

  remove(path: string): Promise<void> {
    return fs.unlink(this.top + path);
  }

  async makeFile(path: string, content: Buffer, attributes: Attributes): Promise<void> {
    await fs.writeFile(this.top + path, content, { flag: "wx" });
    await this.setAttributes(path, attributes);
  }

  async makeFolder(path: string, attributes: Attributes): Promise<void> {
    await fs.mkdir(this.top + path);
    await this.setAttributes(path, attributes);
  }

  makeLink(path: string, target: string): Promise<void> {
    return fs.symlink(target, this.top + path);
  }

  async label(path: string): Promise<string | undefined> {
    if (!findTool("getfattr")) return undefined;
    const args = ["--no-dereference", "--only-values", `--name=${SELINUX_ATTRIBUTE}`, this.top + path];
    return labelIn((await tryRun("getfattr", args, this.signal)).stdout.toString());
  }

  async setLabel(path: string, label: string): Promise<void> {
    const args = [
      "--no-dereference",
      `--name=${SELINUX_ATTRIBUTE}`,
      `--value="${label}\\000"`,
      this.top + path,
    ];
    await run("setfattr", args, this.signal);
  }

  /** In this order, since a change of owner clears the set-id bits. */
  private async setAttributes(path: string, { mode, uid, gid }: Attributes): Promise<void> {
    await fs.lchown(this.top + path, uid, gid);
    await fs.chmod(this.top + path, mode);
  }
}

export function withMounted<T>(
  disk: string,
  partition: Partition,
  signal: AbortSignal,
  use: (filesystem: MountedFilesystem) => Promise<T>,
): Promise<T> {
  const { name, type, offset, sizeBytes } = partition;
  const options = `loop,offset=${offset},sizelimit=${sizeBytes},nosymfollow,nodev,nosuid,noexec${type === "xfs" ? ",nouuid" : ""}`;
  const useAndSync = async (mountPoint: string, pid?: number) => {
    const top = `/proc/${pid}/root${mountPoint}`;
    const result = await use(new MountedFilesystem(top, signal));
    // Unmounting would not report a write that fails, on a full local disk say.
    await run("sync", ["--file-system", top], signal);
    return result;
  };
  return oneAtATime(() => whileMounted(MOUNT, [disk, type, options], signal, useAndSync)).catch(
    (error: unknown) => {
      if (!(error instanceof MountError)) throw error;
      throw new Error(`Its ${type} filesystem on ${name} would not mount: ${error.message}`);
    },
  );
}
