/** The xz decoder stops after one stream, and a file may hold several. Their indexes say where each lies. */
import { XzReadableStream } from "xz-decompress";
import { messageOf } from "../lifecycle/errors";
import { type Bytes, slices } from "./bytes";
import { hasAt } from "./format";

/** The length of a stream's header, and of its footer. */
const FRAME = 12;
const MAX_INDEX = 16 * 2 ** 20;

/** By the decoder's error code. */
const FAILURES: Record<string, string> = {
  4: "it needs a dictionary over 64 MiB",
  6: "it has a SHA-256 check or a branch filter, which are not supported",
};

/** The total length of the blocks that an index lists. */
function blocksLength(index: Buffer): number {
  let at = 1;
  const next = () => {
    for (let value = 0, weight = 1; ; weight *= 128) {
      const byte = index.readUInt8(at++);
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
  };
  let total = 0;
  for (let left = next(); left > 0; left--) {
    total += Math.ceil(next() / 4) * 4;
    next();
  }
  return total;
}

function streamsOf(bytes: Bytes): [start: number, end: number][] {
  const streams: [number, number][] = [];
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
    const start = indexStart - blocksLength(bytes.read(indexStart, indexLength)) - FRAME;
    if (!(start >= 0)) throw new Error("its index is wrong");
    streams.push([start, end]);
    end = start;
  }
  return streams.reverse();
}

export async function* unxz(bytes: Bytes, whole: boolean): AsyncGenerator<Uint8Array> {
  for (const [start, end] of whole ? streamsOf(bytes) : [[0, bytes.size]]) {
    const input = slices(bytes, 64 * 1024, start, end);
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
}
