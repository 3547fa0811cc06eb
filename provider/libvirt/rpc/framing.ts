/** A message is its length, a header of six integers, and a payload. */
import { ProtocolError } from "./errors";
import { decode, encode, struct, uint, type ValueOf } from "./xdr";

const HEADER_BYTES = 28;
/** libvirt's own limit. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024 + 4;

export const Program = { remote: 0x20008086, qemu: 0x20008087, keepAlive: 0x6b656570 } as const;
export const MessageType = { call: 0, reply: 1, event: 2, stream: 3, hole: 6 } as const;
export const Status = { ok: 0, error: 1, more: 2 } as const;

const VERSION = 1;

const headerFields = { procedure: uint, type: uint, serial: uint, status: uint };
const prefix = struct({ length: uint, program: uint, version: uint, ...headerFields });

export type Header = Omit<ValueOf<typeof prefix>, "length" | "version">;

export interface Message extends Header {
  payload: Buffer;
}

/** The bytes that go before a payload of this size. */
export function encodeHeader(header: Header, payloadBytes: number): Buffer {
  const length = HEADER_BYTES + payloadBytes;
  if (length > MAX_MESSAGE_BYTES)
    throw new RangeError(`libvirt takes no message of ${length} bytes, over 32 MiB.`);
  return encode(prefix, { ...header, length, version: VERSION });
}

function decodeMessage(bytes: Buffer): Message {
  const { length, version, ...header } = decode(prefix, bytes);
  if (version !== VERSION) throw new ProtocolError(`it has protocol version ${version}, not ${VERSION}`);
  return { ...header, payload: bytes.subarray(HEADER_BYTES, length) };
}

function checkedLength(start: Buffer): number {
  const length = start.readUInt32BE();
  if (length < HEADER_BYTES) throw new ProtocolError(`it claims ${length} bytes, less than a header`);
  if (length <= MAX_MESSAGE_BYTES) return length;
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
  private buffered = 0;
  private needed = 4;

  push(chunk: Buffer): Message[] {
    this.chunks.push(chunk);
    this.buffered += chunk.length;
    if (this.buffered < this.needed) return [];
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks, this.buffered);
    const messages: Message[] = [];
    while (rest.length >= (this.needed = rest.length < 4 ? 4 : checkedLength(rest))) {
      messages.push(decodeMessage(rest.subarray(0, this.needed)));
      rest = rest.subarray(this.needed);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.buffered = rest.length;
    return messages;
  }

  /** What was cut off, if the stream ended now. */
  get truncation(): string | undefined {
    return this.buffered > 0 ? `a message was truncated after ${this.buffered} of its bytes` : undefined;
  }
}
