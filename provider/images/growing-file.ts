/** A download that other work in this process reads while it is being written. */
import { EventEmitter, once } from "node:events";
import type { FileHandle } from "node:fs/promises";
import { contentPath } from "./cache";
import { BLOCK } from "./files";

const growing = new Map<string, GrowingFile>();
const starts = new EventEmitter().setMaxListeners(0);

export class GrowingFile {
  state: "growing" | "verified" | "abandoned" = "growing";
  private writtenBytes = 0;
  private readonly changes = new EventEmitter().setMaxListeners(0);

  private constructor(
    readonly path: string,
    readonly sizeBytes: number,
  ) {}

  /** Call it with the lock on `key`, and `end` before releasing that. */
  static start(key: string, path: string, sizeBytes: number): GrowingFile {
    const file = new GrowingFile(path, sizeBytes);
    growing.set(contentPath(key), file);
    starts.emit(contentPath(key), file);
    return file;
  }

  static end(key: string, state: "verified" | "abandoned"): void {
    const file = growing.get(contentPath(key));
    if (!file) return;
    growing.delete(contentPath(key));
    file.state = state;
    file.changes.emit("change");
  }

  /** The download that is under way, or else the next one. */
  static async of(key: string, signal: AbortSignal): Promise<GrowingFile> {
    const id = contentPath(key);
    return growing.get(id) ?? ((await once(starts, id, { signal })) as [GrowingFile])[0];
  }

  grew(writtenBytes: number): void {
    this.writtenBytes = writtenBytes;
    this.changes.emit("change");
  }

  /** The end counts as written only once the whole is verified. */
  async waitFor(bytes: number, signal: AbortSignal): Promise<void> {
    const isWritten = () => bytes < this.sizeBytes && bytes <= this.writtenBytes;
    while (this.state === "growing" && !isWritten()) await once(this.changes, "change", { signal });
    if (this.state === "abandoned") throw new Error("The download of the image failed or started again.");
  }

  async readInto(buffer: Buffer, file: FileHandle, position: number, signal: AbortSignal): Promise<Buffer> {
    const length = Math.min(buffer.length, this.sizeBytes - position);
    await this.waitFor(position + length, signal);
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await file.read(buffer, filled, length - filled, position + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    // A hole is no part of the file until something is written after it.
    return buffer.subarray(0, length).fill(0, filled);
  }

  /** A block is overwritten once the next is asked for. */
  async *blocks(file: FileHandle, signal: AbortSignal): AsyncGenerator<Buffer> {
    const buffer = Buffer.allocUnsafe(BLOCK);
    for (let at = 0; at < this.sizeBytes; at += BLOCK) yield await this.readInto(buffer, file, at, signal);
  }
}
