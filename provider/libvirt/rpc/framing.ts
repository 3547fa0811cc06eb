/** A message is its length, a header of six words, and a payload. */
import { ProtocolError } from "./errors";

const HEADER_BYTES = 28;
/** libvirt's own limit. */
export const LARGEST_MESSAGE = 32 * 1024 * 1024 + 4;

export const Program = { remote: 0x20008086, keepAlive: 0x6b656570 } as const;
export const MessageType = { call: 0, reply: 1, event: 2, stream: 3, hole: 6 } as const;
export const Status = { ok: 0, error: 1, more: 2 } as const;

const VERSION = 1;

export interface Header {
  program: number;
  procedure: number;
  type: number;
  serial: number;
  status: number;
}

export interface Message extends Header {
  payload: Buffer;
}

/** The bytes that go before a payload of this size. */
export function encodeHeader(header: Header, payloadBytes: number): Buffer {
  const length = HEADER_BYTES + payloadBytes;
  if (length > LARGEST_MESSAGE)
    throw new RangeError(`libvirt takes no message of ${length} bytes, over 32 MiB.`);
  const bytes = Buffer.allocUnsafe(HEADER_BYTES);
  const words = [
    length,
    header.program,
    VERSION,
    header.procedure,
    header.type,
    header.serial,
    header.status,
  ];
  words.forEach((word, index) => bytes.writeUInt32BE(word, index * 4));
  return bytes;
}

function decodeMessage(bytes: Buffer): Message {
  const word = (index: number) => bytes.readUInt32BE(index * 4);
  if (word(2) !== VERSION) throw new ProtocolError(`it has protocol version ${word(2)}, not ${VERSION}`);
  const payload = bytes.subarray(HEADER_BYTES);
  return { program: word(1), procedure: word(3), type: word(4), serial: word(5), status: word(6), payload };
}

function checkedLength(start: Buffer): number {
  const length = start.readUInt32BE();
  if (length < HEADER_BYTES) throw new ProtocolError(`it claims ${length} bytes, less than a header`);
  if (length <= LARGEST_MESSAGE) return length;
  const isText = /^[\t\n\r -~]{4}$/.test(start.toString("latin1", 0, 4));
  throw new ProtocolError(
    isText
      ? "it is text. Either the other end is not libvirt, or a login script there prints something"
      : `it claims ${length} bytes, over the limit of 32 MiB`,
  );
}

/** Cuts a byte stream into messages, holding no more than one unfinished message. */
export class Deframer {
  private chunks: Buffer[] = [];
  private held = 0;
  private needed = 4;

  push(chunk: Buffer): Message[] {
    this.chunks.push(chunk);
    this.held += chunk.length;
    if (this.held < this.needed) return [];
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks, this.held);
    const messages: Message[] = [];
    while (rest.length >= (this.needed = rest.length < 4 ? 4 : checkedLength(rest))) {
      messages.push(decodeMessage(rest.subarray(0, this.needed)));
      rest = rest.subarray(this.needed);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.held = rest.length;
    return messages;
  }

  /** What was cut off, if the stream ended now. */
  get truncation(): string | undefined {
    return this.held > 0 ? `a message was truncated after ${this.held} of its bytes` : undefined;
  }
}
