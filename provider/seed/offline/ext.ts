/** ext2, ext3 and ext4 through debugfs, which needs no mount and no privilege. */

import { writeFile } from "node:fs/promises";
import { posix } from "node:path";
import { type Attributes, type Entry, type Filesystem, SELINUX_ATTRIBUTE, labelIn } from "./filesystem";
import type { Partition } from "./partitions";
import { tryRun } from "./tools";
import { withUnlinkedFile } from "./unlinked-file";

const KINDS: Record<string, Entry["kind"]> = { regular: "file", directory: "folder", symlink: "link" };
const TYPE_BITS = { file: 0o100000, folder: 0o40000 };

/** debugfs reads one command a line, and some commands write on this machine. */
function quoted(argument: string): string {
  if (/\p{Cc}/u.test(argument) || Buffer.byteLength(argument) > 4000) {
    throw new Error("A path in it is too long, or has a control character.");
  }
  return `"${argument.replaceAll('"', '""')}"`;
}

export class ExtFilesystem implements Filesystem {
  private readonly device: string;

  constructor(
    disk: string,
    private readonly partition: Partition,
    private readonly signal: AbortSignal,
  ) {
    this.device = `${disk}?offset=${partition.offset}`;
  }

  /**
   * Runs `edit` between two checks. The first replays the journal, which the guest would otherwise replay
   * over our changes. The second settles what debugfs does not keep up to date, such as quotas.
   */
  async editing(edit: () => Promise<void>): Promise<void> {
    await this.check([]);
    await edit();
    await this.check(["-f"]);
  }

  async stat(path: string): Promise<Entry | undefined> {
    const text = (await this.query(`stat ${quoted(path)}`, /File not found by ext2_lookup/)).toString();
    const fields = /Type: (\w+).*?Mode: +(\d+).*?User: +(-?\d+) +Group: +(-?\d+)/s.exec(text);
    if (!fields) return undefined;
    const [, type = "", mode = "", uid, gid] = fields;
    return {
      kind: KINDS[type] ?? "other",
      mode: parseInt(mode, 8),
      uid: Number(uid) >>> 0,
      gid: Number(gid) >>> 0,
    };
  }

  read(path: string): Promise<Buffer> {
    return this.query(`cat ${quoted(path)}`);
  }

  async readLink(path: string): Promise<string> {
    const short = /^Fast link dest: "(.*)"\n$/ms.exec((await this.query(`stat ${quoted(path)}`)).toString());
    return short?.[1] ?? (await this.read(path)).toString();
  }

  remove(path: string): Promise<void> {
    return this.change(path, [`rm ${quoted(path)}`]);
  }

  makeFile(path: string, content: Buffer, attributes: Attributes): Promise<void> {
    return withUnlinkedFile(async (source) => {
      await writeFile(source, content);
      await this.make(path, `write ${source}`, "file", attributes);
    });
  }

  makeFolder(path: string, attributes: Attributes): Promise<void> {
    return this.make(path, "mkdir", "folder", attributes);
  }

  makeLink(path: string, target: string): Promise<void> {
    return this.change(path, [`symlink ${quoted(path)} ${quoted(target)}`]);
  }

  async label(path: string): Promise<string | undefined> {
    return labelIn(
      (await this.query(`ea_get ${quoted(path)} ${SELINUX_ATTRIBUTE}`, /key not found/)).toString(),
    );
  }

  setLabel(path: string, label: string): Promise<void> {
    return this.change(path, [`ea_set ${quoted(path)} ${SELINUX_ATTRIBUTE} ${quoted(`${label}\\000`)}`]);
  }

  /** Before e2fsprogs 1.46, `write` takes a whole path for the name, so it is run from the folder. */
  private make(
    path: string,
    command: string,
    kind: "file" | "folder",
    { mode, uid, gid }: Attributes,
  ): Promise<void> {
    const fields = Object.entries({ mode: TYPE_BITS[kind] | mode, uid, gid });
    return this.change(path, [
      `cd ${quoted(posix.dirname(path))}`,
      `${command} ${quoted(posix.basename(path))}`,
      ...fields.map(([field, value]) => `set_inode_field ${quoted(path)} ${field} ${value}`),
    ]);
  }

  /** With -c it does not load the allocation bitmaps, which reading has no use for. */
  private async query(command: string, notFound?: RegExp): Promise<Buffer> {
    const { stdout, error } = await this.debugfs(["-c", "-R", command]);
    if (error && !notFound?.test(error))
      throw new Error(`debugfs could not read ${this.partition.name}: ${error}`);
    return stdout;
  }

  private async change(path: string, commands: string[]): Promise<void> {
    const { error } = await this.debugfs(["-w", "-f", "-"], `${commands.join("\n")}\n`);
    if (error) throw new Error(`debugfs could not write ${path}: ${error}`);
  }

  /** debugfs exits with 0 when a command fails, so its error output is the only sign. */
  private async debugfs(args: string[], input?: string): Promise<{ stdout: Buffer; error?: string }> {
    const { status, stdout, stderr } = await tryRun("debugfs", [...args, this.device], this.signal, input);
    const message = stderr.split("\n").find((line) => line && !/^debugfs \d|catastrophic mode/.test(line));
    return { stdout, error: message?.trim() ?? (status === 0 ? undefined : "it ended abnormally") };
  }

  private async check(options: string[]): Promise<void> {
    const { status, stdout, stderr } = await tryRun("e2fsck", ["-p", ...options, this.device], this.signal);
    const repaired = 1;
    if (status === 0 || status === repaired) return;
    const message = `${stdout.toString()}\n${stderr}`
      .replaceAll(this.device, this.partition.name)
      .replace(/\s+/g, " ");
    throw new Error(
      `e2fsck finds ${this.partition.name} damaged, or too new for it: ${message.trim().slice(0, 400)}`,
    );
  }
}
