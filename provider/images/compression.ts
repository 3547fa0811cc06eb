/** Decompresses in constant memory, whatever the ratio. */
import { pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate } from "node:zlib";
import bitIterator from "unbzip2-stream/lib/bit_iterator.js";
import bzip2 from "unbzip2-stream/lib/bzip2.js";
import { messageOf } from "../lifecycle/errors";
import { type Bytes, slices } from "./bytes";
import { hasAt, HEAD_BYTES } from "./format";
import { SourceError } from "./source";
import { unxz } from "./xz";

export const COMPRESSIONS = ["xz", "gzip", "bzip2", "zstd"] as const;
export type Compression = (typeof COMPRESSIONS)[number];

const CHUNK = 256 * 1024;

export function compressionOf(head: Buffer): Compression | undefined {
  if (hasAt(head, 0, "\xfd7zXZ\0")) return "xz";
  if (hasAt(head, 0, "\x1f\x8b\x08")) return "gzip";
  if (/^BZh[1-9](1AY&SY|.rE8P)/.test(head.toString("latin1", 0, 10))) return "bzip2";
  // pzstd starts with a frame that decoders skip.
  return hasAt(head, 0, "\x28\xb5\x2f\xfd") || hasAt(head, 0, "\x50\x2a\x4d\x18") ? "zstd" : undefined;
}

function byZlib(create: (options: { chunkSize: number }) => Transform) {
  return (bytes: Bytes): AsyncIterable<Uint8Array> => {
    const input = Readable.from(slices(bytes, CHUNK), { objectMode: false });
    // A failure reaches the reader through the last stream.
    return pipeline(input, create({ chunkSize: CHUNK }), () => undefined);
  };
}

function* bunzip(bytes: Bytes): Generator<Uint8Array> {
  const input = slices(bytes, CHUNK);
  const bits = bitIterator(() => {
    const { value } = input.next();
    if (!value) throw new Error("it is cut short");
    return value;
  });
  const full: Buffer[] = [];
  let chunk = Buffer.allocUnsafe(CHUNK);
  let length = 0;
  const flush = () => {
    full.push(chunk.subarray(0, length));
    chunk = Buffer.allocUnsafe(CHUNK);
    length = 0;
  };
  const write = (byte: number) => {
    chunk[length++] = byte;
    if (length === CHUNK) flush();
  };
  while (bits.bytesRead < bytes.size) {
    const work = new Int32Array(bzip2.header(bits) * 100_000);
    for (let crc: number | null = 0; crc !== null;) {
      crc = bzip2.decompress(bits, write, work, work.length, crc);
      flush();
      yield* full.splice(0);
    }
  }
}

async function* unzstd(bytes: Bytes, whole: boolean): AsyncGenerator<Uint8Array> {
  const decoder = new (await import("zstddec/stream")).ZSTDDecoder();
  await decoder.init();
  let emptySteps = 0;
  let wanted = true;
  function* input() {
    for (const slice of slices(bytes, whole ? CHUNK : 512)) {
      if (!wanted) return;
      emptySteps = 0;
      yield slice;
    }
  }
  const output = decoder.decodeStreaming(input());
  const next = () => {
    const step = output.next();
    // On bad data the decoder does not throw: it takes no input and yields nothing, for ever.
    if (!step.done && step.value.length === 0 && ++emptySteps > CHUNK) {
      throw new Error("it is corrupt, or needs a window over 128 MiB");
    }
    return step.done ? undefined : step.value;
  };
  try {
    for (let chunk = next(); chunk; chunk = next()) if (chunk.length > 0) yield chunk;
  } finally {
    // It frees its window only at the end of its input, and a preview may look at many images.
    wanted = false;
    while (!whole && next());
  }
}

const DECODERS = {
  xz: unxz,
  gzip: byZlib(createGunzip),
  bzip2: bunzip,
  zstd: unzstd,
  br: byZlib(createBrotliDecompress),
  deflate: byZlib(createInflate),
};

/** A file's compression, or a `Content-Encoding`. */
export type Coding = keyof typeof DECODERS;

export async function* decompress(
  bytes: Bytes,
  compression: Coding,
  label: string,
): AsyncGenerator<Uint8Array> {
  try {
    yield* DECODERS[compression](bytes, true);
  } catch (error) {
    throw new SourceError(
      `${label} cannot be decompressed as ${compression}: ${messageOf(error)}. Check it with ` +
        `\`${compression} -t\`. If it is intact, decompress it yourself.`,
    );
  }
}

/** The content, until more than `maxBytes` have come. It is `complete` if it ended, whole, before that. */
export async function decompressStart(start: Bytes, compression: Coding, maxBytes: number) {
  const chunks: Uint8Array[] = [];
  let length = 0;
  let complete = false;
  try {
    for await (const chunk of DECODERS[compression](start, false)) {
      chunks.push(chunk);
      if ((length += chunk.length) > maxBytes) break;
    }
    complete = length <= maxBytes;
  } catch {
    // A file's start alone always ends in an error. Real damage is found when the whole is read.
  }
  return { bytes: Buffer.concat(chunks), complete };
}

/** The first bytes of the content, or nothing if the start of the file does not yield enough of them. */
export async function decompressHead(start: Bytes, compression: Compression): Promise<Buffer | undefined> {
  const { bytes } = await decompressStart(start, compression, HEAD_BYTES - 1);
  return bytes.length >= HEAD_BYTES ? bytes.subarray(0, HEAD_BYTES) : undefined;
}
