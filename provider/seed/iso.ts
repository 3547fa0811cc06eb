/** Writes an ISO 9660 image (ECMA-119) in memory. A Joliet tree beside the plain one holds the long names. */

const SECTOR = 2048;
const FIRST_DESCRIPTOR = 16;
/** One for each tree, and one that ends the list. */
const DESCRIPTORS = 3;
/** Readers fetch the first 64 KiB at once, and Linux reads ahead of the last file. */
const PADDING_SECTORS = 16;

/** 2000-01-01 UTC. A fixed date makes the same files give the same bytes. */
const RECORD_DATE = [100, 1, 1, 0, 0, 0, 0];
const VOLUME_DATE = "2000010100000000";

interface Extent {
  sector: number;
  bytes: number;
}

interface Folder {
  name: Buffer;
  /** Its path, with a slash at the end. Empty for the root. */
  prefix: string;
  /** An index among the folders. */
  parent: number;
}

interface Naming {
  descriptorType: number;
  escapeSequence: string;
  encode(text: string): Buffer;
  entryName(name: string, position: number, isFolder: boolean): string;
}

const PLAIN: Naming = {
  descriptorType: 1,
  escapeSequence: "",
  encode: (text) => Buffer.from(text, "ascii"),
  entryName(name, position, isFolder) {
    const suffix = `_${position}`;
    const stem = name.toUpperCase().replace(/[^A-Z0-9]/g, "_");
    return `${stem.slice(0, 8 - suffix.length)}${suffix}${isFolder ? "" : ".;1"}`;
  },
};

const JOLIET: Naming = {
  descriptorType: 2,
  escapeSequence: "%/E",
  encode: (text) => Buffer.from(text, "utf16le").swap16(),
  entryName: (name) => name,
};

function writeBothEndian(buffer: Buffer, offset: number, width: 2 | 4, value: number): void {
  buffer.writeUIntLE(value, offset, width);
  buffer.writeUIntBE(value, offset + width, width);
}

function evenLength(length: number): number {
  return length + (length % 2);
}

function directoryRecord(name: Buffer, extent: Extent, isFolder: boolean): Buffer {
  const record = Buffer.alloc(evenLength(33 + name.length));
  record[0] = record.length;
  writeBothEndian(record, 2, 4, extent.sector);
  writeBothEndian(record, 10, 4, extent.bytes);
  record.set(RECORD_DATE, 18);
  record[25] = isFolder ? 2 : 0;
  writeBothEndian(record, 28, 2, 1);
  record[32] = name.length;
  name.copy(record, 33);
  return record;
}

/** A seed has a handful of files, so each folder and each path table has one sector. */
function oneSector(records: Buffer): Buffer {
  if (records.length > SECTOR) throw new RangeError("A drive cannot hold this many files.");
  return Buffer.concat([records], SECTOR);
}

/** The paths of what is in a folder, in the order in which they are first named. */
function childrenOf(prefix: string, paths: string[]): string[] {
  const below = paths.filter((path) => path.startsWith(prefix));
  return [...new Set(below.map((path) => path.slice(prefix.length).replace(/\/.*/s, "")))];
}

function descriptor(type: number): Buffer {
  const sector = Buffer.alloc(SECTOR);
  sector[0] = type;
  sector.write("CD001\x01", 1, "ascii");
  return sector;
}

/** The two path tables and then each folder, from the sector `start` on, with the descriptor that points to them. */
function treeOf(
  naming: Naming,
  label: string,
  files: Map<string, Extent>,
  start: number,
  imageSectors: number,
) {
  const extentOf = (folder: number) => ({ sector: start + 2 + folder, bytes: SECTOR });
  // It grows as it is walked, into the path table's order: by depth, then by parent, then by name.
  const folders: Folder[] = [{ name: Buffer.of(0), prefix: "", parent: 0 }];
  const directories: Buffer[] = [];
  for (const [index, { prefix, parent }] of folders.entries()) {
    const records = [
      directoryRecord(Buffer.of(0), extentOf(index), true),
      directoryRecord(Buffer.of(1), extentOf(parent), true),
    ];
    const children = childrenOf(prefix, [...files.keys()]).map((child, position) => {
      const file = files.get(prefix + child);
      return { child, file, name: naming.encode(naming.entryName(child, position, !file)) };
    });
    for (const { child, file, name } of children.sort((a, b) => a.name.compare(b.name))) {
      records.push(directoryRecord(name, file ?? extentOf(folders.length), !file));
      if (!file) folders.push({ name, prefix: `${prefix}${child}/`, parent: index });
    }
    directories.push(Buffer.concat(records));
  }

  const pathTable = (write: "writeUIntLE" | "writeUIntBE") =>
    Buffer.concat(
      folders.map(({ name, parent }, index) => {
        const record = Buffer.alloc(evenLength(8 + name.length));
        record[0] = name.length;
        record[write](extentOf(index).sector, 2, 4);
        record[write](parent + 1, 6, 2);
        name.copy(record, 8);
        return record;
      }),
    );
  const [littleTable, bigTable] = [pathTable("writeUIntLE"), pathTable("writeUIntBE")];

  const volume = descriptor(naming.descriptorType);
  volume.fill(naming.encode(" "), 8, 72).fill(naming.encode(" "), 190, 813);
  naming.encode(label).copy(volume, 40);
  writeBothEndian(volume, 80, 4, imageSectors);
  volume.write(naming.escapeSequence, 88, "ascii");
  writeBothEndian(volume, 120, 2, 1);
  writeBothEndian(volume, 124, 2, 1);
  writeBothEndian(volume, 128, 2, SECTOR);
  writeBothEndian(volume, 132, 4, littleTable.length);
  volume.writeUInt32LE(start, 140);
  volume.writeUInt32BE(start + 1, 148);
  directoryRecord(Buffer.of(0), extentOf(0), true).copy(volume, 156);
  const never = "0".repeat(16);
  volume.write([VOLUME_DATE, VOLUME_DATE, never, never, "\x01"].join("\0"), 813, "ascii");
  return { volume, sectors: [littleTable, bigTable, ...directories].map(oneSector) };
}

/** `files` maps relative paths, such as `openstack/latest/user_data`, to their content. */
export function isoImage(label: string, files: Record<string, string | Buffer>): Buffer {
  const folders = new Set(
    Object.keys(files).flatMap((path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index))),
  );
  const treeSectors = 3 + folders.size;
  const start = FIRST_DESCRIPTOR + DESCRIPTORS;
  let sector = start + 2 * treeSectors;
  const extents = new Map<string, Extent>();
  const contents = Object.entries(files).map(([path, content]) => {
    const data = Buffer.from(content);
    const sectors = Math.ceil(data.length / SECTOR);
    extents.set(path, { sector, bytes: data.length });
    sector += sectors;
    return Buffer.concat([data], sectors * SECTOR);
  });
  const imageSectors = sector + PADDING_SECTORS;
  const plain = treeOf(PLAIN, label, extents, start, imageSectors);
  const joliet = treeOf(JOLIET, label, extents, start + treeSectors, imageSectors);
  const head = [Buffer.alloc(FIRST_DESCRIPTOR * SECTOR), plain.volume, joliet.volume, descriptor(255)];
  return Buffer.concat([...head, ...plain.sectors, ...joliet.sectors, ...contents], imageSectors * SECTOR);
}
