/** XDR (RFC 4506), as far as libvirt uses it. A codec describes one type, and both reads and writes it. */
import { ProtocolError } from "./errors";

/** libvirt's own limit on a string. */
const MAX_STRING_BYTES = 4 * 1024 * 1024;

const paddingAfter = (length: number): number => (4 - (length % 4)) % 4;

export class Reader {
  private offset = 0;

  constructor(private readonly bytes: Buffer) {}

  get remaining(): number {
    return this.bytes.length - this.offset;
  }

  take(length: number): Buffer {
    const padded = length + paddingAfter(length);
    if (padded > this.remaining) {
      throw new ProtocolError(
        `it is truncated: a field needs ${padded} bytes, and ${this.remaining} are left`,
      );
    }
    this.offset += padded;
    return this.bytes.subarray(this.offset - padded, this.offset - padded + length);
  }
}

export interface Codec<T> {
  read(reader: Reader): T;
  write(value: T, parts: Buffer[]): void;
}

export type ValueOf<C> = C extends Codec<infer T> ? T : never;

export type Fields = Record<string, Codec<unknown>>;

export type StructOf<F extends Fields> = { [K in keyof F]: ValueOf<F[K]> };

function fixed<T>(
  size: number,
  read: (bytes: Buffer) => T,
  write: (bytes: Buffer, value: T) => void,
): Codec<T> {
  return {
    read: (reader) => read(reader.take(size)),
    write(value, parts) {
      const bytes = Buffer.alloc(size);
      write(bytes, value);
      parts.push(bytes);
    },
  };
}

/** Also what `char` and `short` travel as. */
export const int = fixed<number>(
  4,
  (bytes) => bytes.readInt32BE(),
  (bytes, value) => bytes.writeInt32BE(value),
);

export const uint = fixed<number>(
  4,
  (bytes) => bytes.readUInt32BE(),
  (bytes, value) => bytes.writeUInt32BE(value),
);

/** An `int` that is true unless zero. */
export const bool = fixed<boolean>(
  4,
  (bytes) => bytes.readInt32BE() !== 0,
  (bytes, value) => bytes.writeInt32BE(value ? 1 : 0),
);

/** A number is exact up to 8 PiB. */
export const uhyper = fixed<number>(
  8,
  (bytes) => Number(bytes.readBigUInt64BE()),
  (bytes, value) => bytes.writeBigUInt64BE(BigInt(value)),
);

export const isUuid = (text: string): boolean => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text);

/** Sixteen bytes on the wire, and the usual text here. */
export const uuid = fixed<string>(
  16,
  (bytes) => bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
  (bytes, value) => {
    if (!isUuid(value)) throw new RangeError(`"${value}" is not a UUID.`);
    bytes.write(value.replaceAll("-", ""), "hex");
  },
);

export const string: Codec<string> = {
  read(reader) {
    const length = uint.read(reader);
    if (length > MAX_STRING_BYTES)
      throw new ProtocolError(`it holds a string of ${length} bytes, over 4 MiB`);
    return reader.take(length).toString();
  },
  write(value, parts) {
    // The daemon would cut the text there, and act on some other name.
    if (value.includes("\0")) throw new RangeError("libvirt cannot take text that holds a NUL character.");
    const bytes = Buffer.from(value);
    if (bytes.length > MAX_STRING_BYTES) {
      throw new RangeError(`libvirt takes at most 4 MiB of text, and this is ${bytes.length} bytes.`);
    }
    uint.write(bytes.length, parts);
    parts.push(bytes, Buffer.alloc(paddingAfter(bytes.length)));
  },
};

/** `opaque<>`. */
export const opaque: Codec<Buffer> = {
  read: (reader) => reader.take(uint.read(reader)),
  write(value, parts) {
    uint.write(value.length, parts);
    parts.push(value, Buffer.alloc(paddingAfter(value.length)));
  },
};

/** A pointer, such as `remote_string`. */
export function optional<T>(codec: Codec<T>): Codec<T | undefined> {
  return {
    read: (reader) => (bool.read(reader) ? codec.read(reader) : undefined),
    write(value, parts) {
      bool.write(value !== undefined, parts);
      if (value !== undefined) codec.write(value, parts);
    },
  };
}

/** libvirt's longest lists, of DHCP leases, end here. */
const MAX_ARRAY_LENGTH = 65536;

export function array<T>(codec: Codec<T>): Codec<T[]> {
  return {
    read(reader) {
      const count = uint.read(reader);
      if (count > MAX_ARRAY_LENGTH)
        throw new ProtocolError(`it holds a list of ${count}, over ${MAX_ARRAY_LENGTH}`);
      return Array.from({ length: count }, () => codec.read(reader));
    },
    write(values, parts) {
      uint.write(values.length, parts);
      for (const value of values) codec.write(value, parts);
    },
  };
}

/** The fields travel in the order in which they are written. */
export function struct<F extends Fields>(fields: F): Codec<StructOf<F>> {
  const entries = Object.entries(fields);
  return {
    read: (reader) =>
      Object.fromEntries(entries.map(([name, codec]) => [name, codec.read(reader)])) as StructOf<F>,
    write(value, parts) {
      for (const [name, codec] of entries) codec.write(value[name], parts);
    },
  };
}

export function encode<T>(codec: Codec<T>, value: T): Buffer {
  const parts: Buffer[] = [];
  codec.write(value, parts);
  return Buffer.concat(parts);
}

/** Bytes that follow the value are ignored, so a codec may describe only the first fields of a reply. */
export function decode<T>(codec: Codec<T>, bytes: Buffer): T {
  return codec.read(new Reader(bytes));
}
