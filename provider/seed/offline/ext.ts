/** ext2, ext3 and ext4 through debugfs, which needs no mount and no privilege. */

import { writeFile } from "node:fs/promises";
import { posix } from "node:path";
import { type Attributes, type Entry, type Filesystem, SELINUX_ATTRIBUTE, labelIn } from "./filesystem";
import { withNamelessFile } from "./nameless-file";
import type { Partition } from "./partitions";
import { attempt } from "./tools";

const KINDS: Record<string, Entry["kind"]> = { regular: "file", directory: "folder", symlink: "link" };
const TYPE_BITS = { file: 0o100000, folder: 0o40000 };

/** debugfs reads one command a line, and some commands write on this machine. */
function quoted(word: string): string {
  if (/\p{Cc}/u.test(word) || Buffer.byteLength(word) > 4000) {
    throw new Error("A path in it is too long, or has a control character.");
  }
  return `"${word.replaceAll('"', '""')}"`;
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
    const text = (await this.ask(`stat ${quoted(path)}`, /File not found by ext2_lookup/)).toString();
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
    return this.ask(`cat ${quoted(path)}`);
  }

  async readLink(path: string): Promise<string> {
    const short = /^Fast link dest: "(.*)"\n$/ms.exec((await this.ask(`stat ${quoted(path)}`)).toString());
    return short?.[1] ?? (await this.read(path)).toString();
  }

  remove(path: string): Promise<void> {
    return this.change(path, [`rm ${quoted(path)}`]);
  }

  makeFile(path: string, content: Buffer, attributes: Attributes): Promise<void> {
    return withNamelessFile(async (source) => {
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
      (await this.ask(`ea_get ${quoted(path)} ${SELINUX_ATTRIBUTE}`, /key not found/)).toString(),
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
  private async ask(command: string, absence?: RegExp): Promise<Buffer> {
    const { stdout, complaint } = await this.debugfs(["-c", "-R", command]);
    if (complaint && !absence?.test(complaint))
      throw new Error(`debugfs could not read ${this.partition.name}: ${complaint}`);
    return stdout;
  }

  private async change(path: string, commands: string[]): Promise<void> {
    const { complaint } = await this.debugfs(["-w", "-f", "-"], `${commands.join("\n")}\n`);
    if (complaint) throw new Error(`debugfs could not write ${path}: ${complaint}`);
  }

  /** debugfs exits with 0 when a command fails, so what it says is the only sign. */
  private async debugfs(args: string[], input?: string): Promise<{ stdout: Buffer; complaint?: string }> {
    const { status, stdout, stderr } = await attempt("debugfs", [...args, this.device], this.signal, input);
    const said = stderr.split("\n").find((line) => line && !/^debugfs \d|catastrophic mode/.test(line));
    return { stdout, complaint: said?.trim() ?? (status === 0 ? undefined : "it ended abnormally") };
  }

  private async check(options: string[]): Promise<void> {
    const { status, stdout, stderr } = await attempt("e2fsck", ["-p", ...options, this.device], this.signal);
    const repaired = 1;
    if (status === 0 || status === repaired) return;
    const said = `${stdout.toString()}\n${stderr}`
      .replaceAll(this.device, this.partition.name)
      .replace(/\s+/g, " ");
    throw new Error(
      `e2fsck finds ${this.partition.name} damaged, or too new for it: ${said.trim().slice(0, 400)}`,
    );
  }
}
