/** Reads and writes large files in constant memory. */
import { type FileHandle, open, stat } from "node:fs/promises";
import type { Operation } from "../lifecycle/operation";
import type { Bytes } from "./bytes";
import { type Algorithm, Hasher } from "./checksum";
import { type Coding, decompress } from "./compression";
import { meter, sizeLimit } from "./size";

export const BLOCK = 2 ** 20;
const ZEROS = Buffer.alloc(BLOCK);
const SYNC_EVERY = 64 * BLOCK;

/** A file's bytes, read one block ahead. A block is overwritten once the next is asked for. */
export async function* blocksOf(path: string): AsyncGenerator<Buffer> {
  const file = await open(path);
  const readInto = (buffer: Buffer) => {
    const reading = file.read(buffer, 0, BLOCK, null);
    // A failure is thrown when the block is asked for, if it ever is.
    reading.catch(() => undefined);
    return reading;
  };
  try {
    let spare: Buffer = Buffer.allocUnsafe(BLOCK);
    let reading = readInto(Buffer.allocUnsafe(BLOCK));
    for (;;) {
      const { buffer, bytesRead } = await reading;
      if (bytesRead === 0) return;
      [reading, spare] = [readInto(spare), buffer];
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** Returns how many bytes there were. */
export async function hashFile(path: string, hasher: Hasher, operation: Operation): Promise<number> {
  const show = meter(operation, "hashing", (await stat(path)).size);
  let length = 0;
  for await (const block of blocksOf(path)) {
    operation.signal.throwIfAborted();
    hasher.update(block);
    show((length += block.length));
  }
  return length;
}

/**
 * Appends to a file, filling one block while the last is written. A block of zeros is left as a hole. The disk is
 * kept busy all along, so that the caller's sync has little left to wait for.
 */
export class Writer {
  private filling = Buffer.allocUnsafe(BLOCK);
  private spare = Buffer.allocUnsafe(BLOCK);
  private filled = 0;
  private writing: Promise<void> = Promise.resolve();
  private unsynced = 0;
  /** Stays if it fails, since the system reports a lost write only once. */
  private syncing?: Promise<void>;

  constructor(
    private readonly file: FileHandle,
    private position: number,
    /** Is told how far the file can be read. */
    private readonly onWritten?: (bytes: number) => void,
  ) {}

  async write(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length;) {
      const part = bytes.subarray(at, at + BLOCK - this.filled);
      this.filling.set(part, this.filled);
      at += part.length;
      if ((this.filled += part.length) === BLOCK) await this.swapBlocks();
    }
  }

  async flush(): Promise<void> {
    await this.swapBlocks();
    await this.writing;
    await this.syncing;
    await this.file.truncate(this.position);
  }

  private async swapBlocks(): Promise<void> {
    await this.writing;
    const end = this.position + this.filled;
    const stored = this.store(this.filling.subarray(0, this.filled), this.position);
    this.writing = stored.then(() => this.onWritten?.(end));
    // The next swap throws a failure.
    this.writing.catch(() => undefined);
    this.position = end;
    [this.filling, this.spare, this.filled] = [this.spare, this.filling, 0];
  }

  private async store(block: Buffer, position: number): Promise<void> {
    // Even a hole yields to the event loop, which the decoders would otherwise block.
    if (block.equals(ZEROS)) return new Promise((resolve) => setImmediate(resolve));
    for (let at = 0; at < block.length;) {
      at += (await this.file.write(block, at, block.length - at, position + at)).bytesWritten;
    }
    if ((this.unsynced += block.length) < SYNC_EVERY || this.syncing) return;
    this.unsynced = 0;
    this.syncing = this.file.datasync().then(() => (this.syncing = undefined));
    this.syncing.catch(() => undefined);
  }
}

export async function decompressToFile(
  bytes: Bytes,
  compression: Coding,
  into: string,
  label: string,
  operation: Operation,
  also?: Algorithm,
) {
  const checkSize = sizeLimit(`The content of ${label}`);
  const show = meter(operation, "decompressing", undefined);
  const hasher = new Hasher(also);
  const file = await open(into, "wx");
  try {
    const writer = new Writer(file, 0);
    let sizeBytes = 0;
    for await (const chunk of decompress(bytes, compression, label)) {
      operation.signal.throwIfAborted();
      checkSize((sizeBytes += chunk.length));
      hasher.update(chunk);
      show(sizeBytes);
      await writer.write(chunk);
    }
    await writer.flush();
    await file.datasync();
    return { ...hasher.finish(), sizeBytes };
  } finally {
    await file.close();
  }
}
