/**
 * A local record of each create and update that the engine may not have saved yet. It is the only proof that
 * an object which state does not know is ours, or that one which it knows is half changed. It holds no secret.
 */
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { check, lock } from "proper-lockfile";
import type { z } from "zod";
import { hasCode, messageOf } from "./errors";
import { readJournalFile } from "./journal-files";
import type { Operation } from "./operation";
import { done, pending, waitFor } from "./wait";

/** One entry, which one operation at a time may write. */
export class JournalEntry<T> {
  private release?: () => Promise<void>;

  constructor(
    readonly file: string,
    private readonly schema: z.ZodType<T>,
  ) {}

  read(): T | undefined {
    return this.schema.safeParse(readJournalFile(this.file)).data;
  }

  /** Waits for an earlier operation to end: a provider whose CLI was killed lives on and finishes its call. */
  async lock(operation: Operation): Promise<void> {
    const folder = dirname(this.file);
    const tryLock = async () => {
      try {
        await mkdir(folder, { recursive: true, mode: 0o700 });
        // A lock that went stale while the machine slept is no reason to abandon an operation.
        return await lock(this.file, { realpath: false, onCompromised: () => undefined });
      } catch (error) {
        if (hasCode(error, "ELOCKED")) return undefined;
        throw unwritable(folder, error);
      }
    };
    const progressOf = (release: unknown) =>
      release ? done() : pending("waiting for an interrupted run to end");
    this.release = await waitFor(tryLock, progressOf, operation);
  }

  isLocked(): Promise<boolean> {
    return check(this.file, { realpath: false });
  }

  async write(content: T): Promise<void> {
    try {
      await writeFile(`${this.file}.new`, JSON.stringify(content), { mode: 0o600, flush: true });
      await rename(`${this.file}.new`, this.file);
    } catch (error) {
      throw unwritable(this.file, error);
    }
  }

  async drop(): Promise<void> {
    await rm(this.file, { force: true });
  }

  async unlock(): Promise<void> {
    await this.release?.().catch(() => undefined);
  }
}

function unwritable(path: string, error: unknown): Error {
  return new Error(
    `Cannot write the journal at ${path} (${messageOf(error)}), and without it a crash could leave a ` +
      "duplicate or go unnoticed. Set PULUMI_PRIVATE_CLOUD_JOURNAL_DIR to a folder that you can write to.",
  );
}
