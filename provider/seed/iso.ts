/** Writes an ISO 9660 image (ECMA-119) in memory. A Joliet tree beside the plain one holds the long names. */

const SECTOR = 2048;
const FIRST_DESCRIPTOR = 16;
const MAX_NAME_LENGTH = 64;

/** 2000-01-01 UTC. A fixed date makes the same files give the same bytes. */
const RECORD_DATE = [100, 1, 1, 0, 0, 0, 0];
const VOLUME_DATE = "2000010100000000";

interface Extent {
  sector: number;
  bytes: number;
}

interface Folder {
  name: Buffer;
  parent?: Folder;
  entries: { name: Buffer; extent: Extent; isFolder: boolean }[];
  extent: Extent;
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

/** The image, as extents that are handed out in order and filled once every position is known. */
class Layout {
  sectors = FIRST_DESCRIPTOR;
  private readonly contents: [Extent, () => Buffer][] = [];

  add(bytes: number, content: () => Buffer): Extent {
    const extent = { sector: this.sectors, bytes };
    this.sectors += Math.ceil(bytes / SECTOR);
    this.contents.push([extent, content]);
    return extent;
  }

  render(): Buffer {
    const image = Buffer.alloc(this.sectors * SECTOR);
    for (const [extent, content] of this.contents) content().copy(image, extent.sector * SECTOR);
    return image;
  }
}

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

function directory(folder: Folder): Buffer {
  const records = [
    directoryRecord(Buffer.of(0), folder.extent, true),
    directoryRecord(Buffer.of(1), (folder.parent ?? folder).extent, true),
    ...folder.entries.map(({ name, extent, isFolder }) => directoryRecord(name, extent, isFolder)),
  ];
  const sectors: Buffer[] = [];
  let sector = Buffer.alloc(0);
  let used = 0;
  for (const record of records) {
    if (used + record.length > sector.length) {
      sector = Buffer.alloc(SECTOR);
      sectors.push(sector);
      used = 0;
    }
    used += record.copy(sector, used);
  }
  return Buffer.concat(sectors);
}

function pathTable(folders: Folder[], write: "writeUIntLE" | "writeUIntBE"): Buffer {
  return Buffer.concat(
    folders.map((folder) => {
      const record = Buffer.alloc(evenLength(8 + folder.name.length));
      record[0] = folder.name.length;
      record[write](folder.extent.sector, 2, 4);
      record[write](folders.indexOf(folder.parent ?? folder) + 1, 6, 2);
      folder.name.copy(record, 8);
      return record;
    }),
  );
}

/** Every folder, in the path table's order: by depth, then by parent, then by name. */
function foldersOf(files: Map<string, Extent>, naming: Naming): [Folder, ...Folder[]] {
  const root: Folder = { name: Buffer.of(0), entries: [], extent: { sector: 0, bytes: 0 } };
  const folders: [Folder, ...Folder[]] = [root];
  const queue = [{ folder: root, prefix: "" }];
  for (const { folder, prefix } of queue) {
    const below = [...files.keys()].filter((path) => path.startsWith(prefix));
    const children = [...new Set(below.map((path) => path.slice(prefix.length).replace(/\/.*/s, "")))]
      .map((child, position) => ({
        path: prefix + child,
        name: naming.encode(naming.entryName(child, position, !files.has(prefix + child))),
      }))
      .sort((a, b) => a.name.compare(b.name));
    for (const { path, name } of children) {
      const isFolder = !files.has(path);
      const extent = files.get(path) ?? { sector: 0, bytes: 0 };
      folder.entries.push({ name, extent, isFolder });
      if (isFolder) {
        const child = { name, parent: folder, entries: [], extent };
        folders.push(child);
        queue.push({ folder: child, prefix: `${path}/` });
      }
    }
  }
  return folders;
}

function descriptor(type: number): Buffer {
  const sector = Buffer.alloc(SECTOR);
  sector[0] = type;
  sector.write("CD001\x01", 1, "ascii");
  return sector;
}

/** Lays out one tree's path tables and directories, and returns what writes its volume descriptor. */
function addTree(
  layout: Layout,
  folders: [Folder, ...Folder[]],
  naming: Naming,
  label: string,
): () => Buffer {
  const tableBytes = pathTable(folders, "writeUIntLE").length;
  const littleTable = layout.add(tableBytes, () => pathTable(folders, "writeUIntLE"));
  const bigTable = layout.add(tableBytes, () => pathTable(folders, "writeUIntBE"));
  for (const folder of folders) {
    const extent = layout.add(directory(folder).length, () => directory(folder));
    Object.assign(folder.extent, extent);
  }
  return () => {
    const sector = descriptor(naming.descriptorType);
    sector.fill(naming.encode(" "), 8, 72).fill(naming.encode(" "), 190, 813);
    naming.encode(label).copy(sector, 40);
    writeBothEndian(sector, 80, 4, layout.sectors);
    sector.write(naming.escapeSequence, 88, "ascii");
    writeBothEndian(sector, 120, 2, 1);
    writeBothEndian(sector, 124, 2, 1);
    writeBothEndian(sector, 128, 2, SECTOR);
    writeBothEndian(sector, 132, 4, tableBytes);
    sector.writeUInt32LE(littleTable.sector, 140);
    sector.writeUInt32BE(bigTable.sector, 148);
    directoryRecord(Buffer.of(0), folders[0].extent, true).copy(sector, 156);
    const never = "0".repeat(16);
    sector.write([VOLUME_DATE, VOLUME_DATE, never, never, "\x01"].join("\0"), 813, "ascii");
    return sector;
  };
}

/** `files` maps relative paths, such as `openstack/latest/user_data`, to their content. */
export function isoImage(label: string, files: Record<string, string | Buffer>): Buffer {
  const layout = new Layout();
  const volumeDescriptors: (() => Buffer)[] = [];
  layout.add(3 * SECTOR, () =>
    Buffer.concat([...volumeDescriptors.map((write) => write()), descriptor(255)]),
  );

  const entries = Object.entries(files).map(([path, content]) => {
    if (path.split("/").some((name) => name === "" || name.length > MAX_NAME_LENGTH)) {
      throw new Error(
        `${path} cannot go on a drive: each name must have 1 to ${MAX_NAME_LENGTH} characters.`,
      );
    }
    return { path, data: Buffer.from(content), extent: { sector: 0, bytes: 0 } };
  });
  const extents = new Map(entries.map(({ path, extent }) => [path, extent]));
  for (const naming of [PLAIN, JOLIET]) {
    volumeDescriptors.push(addTree(layout, foldersOf(extents, naming), naming, label));
  }
  for (const { data, extent } of entries) {
    const placed = layout.add(data.length, () => data);
    Object.assign(extent, placed);
  }
  // Readers fetch the first 64 KiB at once, and Linux reads ahead of the last file.
  layout.add(16 * SECTOR, () => Buffer.alloc(0));
  return layout.render();
}
