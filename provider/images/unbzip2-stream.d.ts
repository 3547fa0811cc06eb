// The package's stream decodes all that it is given at once, which can be gigabytes. Its parts go block by block.
declare module "unbzip2-stream/lib/bit_iterator.js" {
  export interface BitReader {
    (count: number | null): number;
    bytesRead: number;
  }
  export default function bitIterator(nextBuffer: () => Buffer): BitReader;
}

declare module "unbzip2-stream/lib/bzip2.js" {
  import type { BitReader } from "unbzip2-stream/lib/bit_iterator.js";

  const bzip2: {
    /** Returns the size of a block, in units of 100 kB. */
    header(bits: BitReader): number;
    /** Decodes one block. Returns the stream's CRC so far, or null at its end. */
    decompress(
      bits: BitReader,
      write: (byte: number) => void,
      work: Int32Array,
      size: number,
      crc: number,
    ): number | null;
  };
  export default bzip2;
}
