/** The guest's files as the guest will see them: links are followed, but only ever inside the image. */

import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Attributes, Entry, Filesystem } from "./filesystem";

const MAX_LINKS = 40;
const ALWAYS_MOUNTED = ["/dev", "/proc", "/run", "/sys"];

export const ROOT_FOLDER: Attributes = { mode: 0o755, uid: 0, gid: 0 };
export const ROOT_FILE: Attributes = { mode: 0o644, uid: 0, gid: 0 };

interface Located {
  /** With no link in it. */
  path: string;
  entry?: Entry;
}

function mountPointsIn(fstab: string): string[] {
  return fstab
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(
      ([source = "", , , options = ""]) => !source.startsWith("#") && !options.split(",").includes("noauto"),
    )
    .map(([, mountPoint = ""]) => mountPoint.replace(/\/+$/, ""))
    .filter((mountPoint) => mountPoint.startsWith("/"));
}

/** A new file gets its folder's label, as from the kernel, but for what the policies give a type of its own. */
function inheritedLabel(parentLabel: string, path: string): string {
  const [user, role, type, ...level] = parentLabel.split(":");
  const inHome = { home_root_t: "user_home_dir_t", user_home_dir_t: "user_home_t" }[type ?? ""];
  return [user, role, posix.basename(path) === ".ssh" ? "ssh_home_t" : (inHome ?? type), ...level].join(":");
}

export class GuestRoot {
  private readonly entries = new Map<string, Entry | undefined>();
  private mountPoints = ALWAYS_MOUNTED;
  private hasSelinux = false;
  private needsRelabel = false;

  private constructor(private readonly filesystem: Filesystem) {}

  static async edit(filesystem: Filesystem, edit: (root: GuestRoot) => Promise<void>): Promise<void> {
    const root = new GuestRoot(filesystem);
    root.mountPoints = [...ALWAYS_MOUNTED, ...mountPointsIn((await root.read("/etc/fstab")) ?? "")];
    root.hasSelinux = /^\s*SELINUX=["']?(enforcing|permissive)/m.test(
      (await root.read("/etc/selinux/config")) ?? "",
    );
    await edit(root);
    if (root.needsRelabel) await root.write("/.autorelabel", "", ROOT_FILE);
  }

  async exists(path: string): Promise<boolean> {
    return (await this.locate(path)).entry !== undefined;
  }

  /** As Latin-1, in which any bytes survive being read and written again by `change`. */
  async read(path: string): Promise<string | undefined> {
    const found = await this.locate(path);
    return found.entry?.kind === "file"
      ? (await this.filesystem.read(found.path)).toString("latin1")
      : undefined;
  }

  /** Rewrites a file's text, keeping its owner and mode. One that is missing starts empty, with `attributes`. */
  async change(path: string, edit: (text: string) => string, attributes = ROOT_FILE): Promise<void> {
    const { entry } = await this.locate(path);
    const text = edit((await this.read(path)) ?? "");
    await this.write(path, Buffer.from(text, "latin1"), entry ?? attributes);
  }

  /** Makes or replaces a file. Folders that are missing are made with `folders`. */
  async write(
    path: string,
    content: string | Buffer,
    { mode, uid, gid }: Attributes,
    folders = ROOT_FOLDER,
  ): Promise<void> {
    const followed = await this.locate(path);
    // A link to something that exists only at run time, as /etc/resolv.conf often is, gives way to the file.
    const target = this.mountPointOver(followed.path) ? await this.locate(path, false) : followed;
    const bytes = Buffer.from(content);
    await this.replace(target, folders, () =>
      this.filesystem.makeFile(target.path, bytes, { mode, uid, gid }),
    );
    const arrived = isDeepStrictEqual(await this.stat(target.path), { kind: "file", mode, uid, gid });
    if (!arrived || !bytes.equals(await this.filesystem.read(target.path))) {
      throw new Error(`${path} did not read back as it was written. The filesystem may be full.`);
    }
  }

  async link(path: string, to: string): Promise<void> {
    const target = await this.locate(path, false);
    await this.replace(target, ROOT_FOLDER, () => this.filesystem.makeLink(target.path, to));
  }

  /** A folder that exists is left as it is: asking debugfs to make it again damages the filesystem. */
  async ensureFolder(path: string, attributes: Attributes, parents = ROOT_FOLDER): Promise<void> {
    const target = await this.locate(path);
    if (target.entry?.kind === "folder") return;
    if (target.entry) throw new Error(`${target.path} is not a folder in the image.`);
    await this.replace(target, parents, () => this.filesystem.makeFolder(target.path, attributes));
  }

  private async replace(
    { path, entry }: Located,
    folders: Attributes,
    make: () => Promise<void>,
  ): Promise<void> {
    const mountPoint = this.mountPointOver(path);
    if (mountPoint)
      throw new Error(`${path} would be hidden by the filesystem that the guest mounts on ${mountPoint}.`);
    if (entry?.kind === "folder" || entry?.kind === "other")
      throw new Error(`${path} is a folder or a device in the image.`);
    await this.ensureFolder(posix.dirname(path), folders, folders);
    const label = this.hasSelinux ? await this.labelFor(path, entry) : undefined;
    if (entry) await this.filesystem.remove(path);
    await make();
    this.entries.delete(path);
    if (label) await this.filesystem.setLabel(path, label);
    else this.needsRelabel ||= this.hasSelinux;
  }

  private async labelFor(path: string, existing: Entry | undefined): Promise<string | undefined> {
    if (existing) return this.filesystem.label(path);
    const parentLabel = await this.filesystem.label(posix.dirname(path));
    return parentLabel && inheritedLabel(parentLabel, path);
  }

  private mountPointOver(path: string): string | undefined {
    return this.mountPoints.find((mountPoint) => path.startsWith(`${mountPoint}/`));
  }

  private async stat(path: string): Promise<Entry | undefined> {
    if (!this.entries.has(path)) this.entries.set(path, await this.filesystem.stat(path));
    return this.entries.get(path);
  }

  /** Walks as the guest's kernel would: an absolute link restarts at the image's root, and `..` stops there. */
  private async locate(wanted: string, followLast = true): Promise<Located> {
    const names = wanted.split("/");
    let here: Located = { path: "/", entry: await this.stat("/") };
    let links = 0;
    for (let name = names.shift(); name !== undefined; name = names.shift()) {
      if (name === "" || name === ".") continue;
      if (here.entry && here.entry.kind !== "folder")
        throw new Error(`${here.path} is not a folder in the image.`);
      const path = posix.join(here.path, name);
      const entry = here.entry || name === ".." ? await this.stat(path) : undefined;
      if (entry?.kind !== "link" || (names.length === 0 && !followLast)) {
        here = { path, entry };
        continue;
      }
      if (++links > MAX_LINKS) throw new Error(`${wanted} leads into a loop of links in the image.`);
      const target = await this.filesystem.readLink(path);
      names.unshift(...target.split("/"));
      if (target.startsWith("/")) here = { path: "/", entry: await this.stat("/") };
    }
    return here;
  }
}
