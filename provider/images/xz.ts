/**
 * The xz decoder stops after one stream, and a file may hold several. Their indexes say where each lies.
 * It has no SHA-256 either, so a block with that check is given to it without, and checked here.
 */
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { XzReadableStream } from "xz-decompress";
import { messageOf } from "../lifecycle/errors";
import { type Bytes, slices } from "./bytes";
import { hasAt } from "./format";

/** The length of a stream's header, and of its footer. */
const FRAME = 12;
const MAX_INDEX = 16 * 2 ** 20;
const SLICE = 64 * 1024;
const SHA256_CHECK = 0x0a;
const SHA256_LENGTH = 32;

/** By the decoder's error code. */
const FAILURES: Record<string, string> = {
  4: "it needs a dictionary over 64 MiB",
  6: "it has a branch or delta filter, which is not supported",
};

interface Block {
  /** With its check, and without its padding. */
  length: number;
  contentLength: number;
}

interface Stream {
  start: number;
  end: number;
  blocks: Block[];
}

const padded = (length: number) => Math.ceil(length / 4) * 4;

function blocksIn(index: Buffer): Block[] {
  let at = 1;
  const next = () => {
    for (let value = 0, weight = 1; ; weight *= 128) {
      const byte = index.readUInt8(at++);
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
  };
  const blocks: Block[] = [];
  for (let left = next(); left > 0; left--) blocks.push({ length: next(), contentLength: next() });
  return blocks;
}

function streamsOf(bytes: Bytes): Stream[] {
  const streams: Stream[] = [];
  for (let end = bytes.size; end > 0;) {
    if (end < 2 * FRAME) throw new Error("it is cut short");
    const footer = bytes.read(end - FRAME, FRAME);
    if (footer.readUInt32LE(8) === 0) {
      end -= 4;
      continue;
    }
    const indexLength = (footer.readUInt32LE(4) + 1) * 4;
    const indexStart = end - FRAME - indexLength;
    if (!hasAt(footer, 10, "YZ") || indexStart < 0 || indexLength > MAX_INDEX) {
      throw new Error("it is cut short");
    }
    const blocks = blocksIn(bytes.read(indexStart, indexLength));
    const start = blocks.reduce((at, { length }) => at - padded(length), indexStart) - FRAME;
    if (!(start >= 0)) throw new Error("its index is wrong");
    streams.push({ start, end, blocks });
    end = start;
  }
  return streams.reverse();
}

/** A gzip file's trailer starts with it. `zlib.crc32` needs Node 20.15. */
const crc32 = (bytes: Buffer) => gzipSync(bytes).subarray(-8, -4);

const NO_CHECK = Buffer.alloc(2);

function encodeNumber(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...encodeNumber(Math.floor(value / 128))];
}

/** A stream with no check around `data`. It has an end only if `data` is the one `block`. */
function* uncheckedStream(data: Iterable<Buffer>, block?: Block): Generator<Buffer, undefined> {
  yield Buffer.concat([Buffer.from("\xfd7zXZ\0", "latin1"), NO_CHECK, crc32(NO_CHECK)]);
  yield* data;
  if (!block) return;
  const records = [0, 1, block.length - SHA256_LENGTH, block.contentLength].flatMap(encodeNumber);
  const index = Buffer.concat([Buffer.from(records)], padded(records.length));
  const footer = Buffer.from([index.length / 4, 0, 0, 0, ...NO_CHECK]);
  yield Buffer.concat([index, crc32(index), crc32(footer), footer, Buffer.from("YZ")]);
}

async function* decode(input: Iterator<Buffer, undefined>): AsyncGenerator<Uint8Array> {
  const pull = (controller: ReadableStreamDefaultController<Uint8Array>) => {
    const { value } = input.next();
    if (value) controller.enqueue(value);
    else controller.close();
  };
  try {
    yield* new XzReadableStream(new ReadableStream<Uint8Array>({ pull }));
  } catch (error) {
    const code = /error code (\d+)/.exec(messageOf(error))?.[1];
    throw code === undefined ? error : new Error(FAILURES[code] ?? "it is corrupt");
  }
}

async function* decodeWithSha256(bytes: Bytes, { start, blocks }: Stream): AsyncGenerator<Uint8Array> {
  let at = start + FRAME;
  for (const block of blocks) {
    const checkStart = at + padded(block.length) - SHA256_LENGTH;
    const hash = createHash("sha256");
    for await (const chunk of decode(uncheckedStream(slices(bytes, SLICE, at, checkStart), block))) {
      hash.update(chunk);
      yield chunk;
    }
    if (!hash.digest().equals(bytes.read(checkStart, SHA256_LENGTH))) throw new Error("it is corrupt");
    at = checkStart + SHA256_LENGTH;
  }
}

export async function* unxz(bytes: Bytes, whole: boolean): AsyncGenerator<Uint8Array> {
  const hasSha256 = (start: number) => bytes.read(start, FRAME)[7] === SHA256_CHECK;
  if (!whole) {
    yield* decode(hasSha256(0) ? uncheckedStream(slices(bytes, SLICE, FRAME)) : slices(bytes, SLICE));
    return;
  }
  for (const stream of streamsOf(bytes)) {
    const { start, end } = stream;
    yield* hasSha256(start) ? decodeWithSha256(bytes, stream) : decode(slices(bytes, SLICE, start, end));
  }
}
