/** Tells what an image is from its first bytes. */
import { SourceError } from "./source";

/** Enough for every header below. */
export const HEAD_BYTES = 64 * 1024;

export const FORMATS = ["raw", "qcow2", "iso", "vmdk", "vhd", "vhdx", "vdi", "ploop"] as const;

/** `raw` is whatever has no header that we know. */
export type Format = (typeof FORMATS)[number];

export interface Identity {
  format: Format;
  /** The size of the disk that a guest sees, where the first bytes tell it. */
  virtualSizeBytes: number | undefined;
}

export function hasAt(bytes: Buffer, offset: number, magic: string): boolean {
  return bytes.toString("latin1", offset, offset + magic.length) === magic;
}

const NAMES_ANOTHER_FILE =
  "names a backing or data file, through which a guest could read its host's files. Make it whole with " +
  "`qemu-img convert -O qcow2`";

type Header = Identity | { problem: string };

/** Whether these are the first bytes of a qcow2 file that has a backing file or a data file. */
export function qcowNamesAnotherFile(head: Buffer): boolean {
  if (!hasAt(head, 0, "QFI\xfb")) return false;
  const header = Buffer.concat([head], HEAD_BYTES);
  const hasDataFile = header.readUInt32BE(4) >= 3 && (header.readBigUInt64BE(72) & 4n) !== 0n;
  return header.readBigUInt64BE(8) !== 0n || hasDataFile;
}

function readQcow(head: Buffer): Header {
  if (qcowNamesAnotherFile(head)) return { problem: NAMES_ANOTHER_FILE };
  const version = head.readUInt32BE(4);
  if (version !== 2 && version !== 3) return { problem: `is qcow version ${version}. Convert it to qcow2` };
  return { format: "qcow2", virtualSizeBytes: Number(head.readBigUInt64BE(24)) };
}

function readVmdk(head: Buffer): Header {
  const sectors = (offset: number) => Number(head.readBigUInt64LE(offset)) * 512;
  // QEMU looks for a parent in the 20 sectors after the header, wherever the header puts the descriptor.
  const hasParent = head.toString("latin1", 512, 21 * 512).includes("parentFileNameHint");
  // With no capacity of its own, the file stands for the extents that its descriptor lists.
  if (hasParent || sectors(12) === 0) return { problem: NAMES_ANOTHER_FILE };
  return { format: "vmdk", virtualSizeBytes: sectors(12) };
}

function readHeader(head: Buffer, sizeBytes: number | undefined): Header {
  if (hasAt(head, 0, "QFI\xfb")) return readQcow(head);
  if (hasAt(head, 0, "KDMV")) return readVmdk(head);
  if (hasAt(head, 0, "QED\0") || hasAt(head, 0, "COWD")) {
    return { problem: "is in an obsolete format that can name a backing file. Convert it to qcow2" };
  }
  if (hasAt(head, 0, "conectix")) {
    if (head.readUInt32BE(60) === 4) return { problem: NAMES_ANOTHER_FILE };
    return { format: "vhd", virtualSizeBytes: Number(head.readBigUInt64BE(48)) };
  }
  if (hasAt(head, 64, "\x7f\x10\xda\xbe")) {
    if (head.readUInt32LE(76) > 2) return { problem: NAMES_ANOTHER_FILE };
    return { format: "vdi", virtualSizeBytes: Number(head.readBigUInt64LE(368)) };
  }
  if (hasAt(head, 0, "vhdxfile")) return { format: "vhdx", virtualSizeBytes: undefined };
  if (hasAt(head, 0, "WithoutFreeSpace") || hasAt(head, 0, "WithouFreSpacExt")) {
    return { format: "ploop", virtualSizeBytes: undefined };
  }
  const isDisc = hasAt(head, 0x8001, "CD001") || hasAt(head, 0x8001, "BEA01");
  return { format: isDisc ? "iso" : "raw", virtualSizeBytes: sizeBytes };
}

function whyNotAnImage(head: Buffer, verbatim: boolean): string | undefined {
  if (head.length === 0) return "is empty";
  const text = head.toString("utf8", 0, 2048).trimStart();
  if (/^<(!doctype\s|!--|\?xml\s|(html|head|body|meta|title|script|h1)[\s>])/i.test(text)) {
    return "is an HTML or XML page, not an image. Use the link that downloads the file itself";
  }
  if (text.startsWith("version https://git-lfs"))
    return "is a Git LFS pointer, not an image. Run `git lfs pull`";
  if (/^(# Disk DescriptorFile|(#.*\n|\s)*version=[123]\r?\n)/.test(text)) return NAMES_ANOTHER_FILE;
  const isArchive = hasAt(head, 257, "ustar") || hasAt(head, 0, "PK\x03\x04") || hasAt(head, 0, "7z\xbc\xaf");
  return isArchive && !verbatim
    ? "is an archive, not an image. Unpack it, and give the disk inside"
    : undefined;
}

/** @param label The source as messages show it. */
export function identify(
  head: Buffer,
  sizeBytes: number | undefined,
  label: string,
  verbatim = false,
): Identity {
  const problem = whyNotAnImage(head, verbatim);
  const header = problem ? { problem } : readHeader(Buffer.concat([head], HEAD_BYTES), sizeBytes);
  if ("problem" in header) throw new SourceError(`${label} ${header.problem}.`);
  if (header.format !== "raw" && head.length < 512) {
    throw new SourceError(`${label} ends in the middle of its ${header.format} header. Get a whole copy.`);
  }
  return header;
}
