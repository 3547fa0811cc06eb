/** Bytes that can be read in any order. Reading is synchronous, because that is how the decoders pull. */
import { closeSync, fstatSync, openSync, readSync } from "node:fs";

export interface Bytes {
  size: number;
  /** Short only at the end. */
  read(position: number, length: number): Buffer;
}

export function inMemory(buffer: Buffer): Bytes {
  return { size: buffer.length, read: (position, length) => buffer.subarray(position, position + length) };
}

export async function withBytes<T>(path: string, use: (bytes: Bytes) => T | Promise<T>): Promise<T> {
  const descriptor = openSync(path, "r");
  const read = (position: number, length: number) => {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, readSync(descriptor, buffer, 0, length, position));
  };
  try {
    return await use({ size: fstatSync(descriptor).size, read });
  } finally {
    closeSync(descriptor);
  }
}

export function* slices(
  bytes: Bytes,
  length: number,
  start = 0,
  end = bytes.size,
): Generator<Buffer, undefined> {
  for (let at = start; at < end; at += length) yield bytes.read(at, Math.min(length, end - at));
}
