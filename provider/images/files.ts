/** Reads and writes large files in constant memory. */
import { type FileHandle, open } from "node:fs/promises";
import type { Operation } from "../lifecycle/operation";
import type { Hasher } from "./checksum";
import { meter } from "./size";

const BLOCK = 2 ** 20;
const ZEROS = Buffer.alloc(BLOCK);

/** Returns how many bytes there were. */
export async function hashFile(path: string, hasher: Hasher, operation: Operation): Promise<number> {
  const file = await open(path);
  try {
    const show = meter(operation, "hashing", (await file.stat()).size);
    const buffer = Buffer.allocUnsafe(BLOCK);
    for (let length = 0; ;) {
      operation.signal.throwIfAborted();
      const { bytesRead } = await file.read(buffer, 0, BLOCK, length);
      if (bytesRead === 0) return length;
      hasher.update(buffer.subarray(0, bytesRead));
      show((length += bytesRead));
    }
  } finally {
    await file.close();
  }
}

/** Appends to a file, filling one block while the last is written. A block of zeros is left as a hole. */
export class Writer {
  private filling = Buffer.allocUnsafe(BLOCK);
  private spare = Buffer.allocUnsafe(BLOCK);
  private filled = 0;
  private writing: Promise<void> = Promise.resolve();

  constructor(
    private readonly file: FileHandle,
    private position: number,
  ) {}

  async write(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length;) {
      const part = bytes.subarray(at, at + BLOCK - this.filled);
      this.filling.set(part, this.filled);
      at += part.length;
      if ((this.filled += part.length) === BLOCK) await this.turn();
    }
  }

  async flush(): Promise<void> {
    await this.turn();
    await this.writing;
    await this.file.truncate(this.position);
  }

  private async turn(): Promise<void> {
    await this.writing;
    this.writing = this.store(this.filling.subarray(0, this.filled), this.position);
    // The next turn reports a failure.
    this.writing.catch(() => undefined);
    this.position += this.filled;
    [this.filling, this.spare, this.filled] = [this.spare, this.filling, 0];
  }

  private async store(block: Buffer, position: number): Promise<void> {
    // Even a hole is a turn of the event loop, which the decoders would otherwise never give up.
    if (block.equals(ZEROS)) return new Promise((resolve) => setImmediate(resolve));
    for (let at = 0; at < block.length;) {
      at += (await this.file.write(block, at, block.length - at, position + at)).bytesWritten;
    }
  }
}
