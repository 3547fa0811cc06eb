/**
 * A local record of each create that the engine has not yet heard the end of. It is the only proof that an
 * object which state does not know is ours. It holds no input, only keyed digests of them.
 */
import { createHash, createHmac } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import { z } from "zod";
import type { Location } from "./definition";
import { hasCode, messageOf } from "./errors";
import type { Values } from "./fields";
import type { Meta } from "./meta";
import type { Operation } from "./operation";
import { isRecord } from "./paths";
import { locationId } from "./location";
import { done, pending, waitFor } from "./wait";

const entrySchema = z.object({
  nonce: z.string(),
  /** Only a name that we made up. One that the program gives may be secret, and is among the digests. */
  generatedName: z.string().optional(),
  digests: z.record(z.string(), z.string()),
  notes: z.record(z.string(), z.string()),
});

export type Entry = z.infer<typeof entrySchema>;

export function digestsOf(nonce: string, inputs: Values): Record<string, string> {
  const sortKeys = (_: string, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  const digest = (value: unknown) =>
    createHmac("sha256", nonce).update(JSON.stringify(value, sortKeys)).digest("hex");
  return Object.fromEntries(Object.entries(inputs).map(([field, value]) => [field, digest(value)]));
}

function journalFile(meta: Meta, location: Location): string {
  const stateHome = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  const chosen = meta.journalDir || process.env.PULUMI_PRIVATE_CLOUD_JOURNAL_DIR;
  const folder = chosen || join(stateHome, "pulumi-private-cloud", "journal");
  const key = createHash("sha256").update(JSON.stringify([process.cwd(), meta.urn, locationId(location)]));
  return resolve(folder, `${key.digest("hex").slice(0, 32)}.json`);
}

export function hasJournalEntry(meta: Meta, location: Location): boolean {
  return existsSync(journalFile(meta, location));
}

/** One resource's entry, held by one create at a time. */
export class Journal {
  private constructor(
    private readonly file: string,
    private readonly release: () => Promise<void>,
  ) {}

  /** Waits for an earlier create to end: a provider whose CLI was killed lives on and finishes its call. */
  static async open(meta: Meta, location: Location, operation: Operation): Promise<Journal> {
    const file = journalFile(meta, location);
    const folder = dirname(file);
    const tryLock = async () => {
      try {
        await mkdir(folder, { recursive: true, mode: 0o700 });
        // A lock that went stale while the machine slept is no reason to abandon a create.
        return new Journal(file, await lock(file, { realpath: false, onCompromised: () => undefined }));
      } catch (error) {
        if (hasCode(error, "ELOCKED")) return undefined;
        throw unwritable(folder, error);
      }
    };
    const progressOf = (journal?: Journal) =>
      journal ? done() : pending("waiting for an interrupted run to end");
    return (await waitFor(tryLock, progressOf, operation)) as Journal;
  }

  /** An entry that cannot be read counts as lost. */
  async read(): Promise<Entry | undefined> {
    try {
      return entrySchema.parse(JSON.parse(await readFile(this.file, "utf8")));
    } catch {
      return undefined;
    }
  }

  async write(entry: Entry): Promise<void> {
    try {
      await writeFile(`${this.file}.new`, JSON.stringify(entry), { mode: 0o600, flush: true });
      await rename(`${this.file}.new`, this.file);
    } catch (error) {
      throw unwritable(this.file, error);
    }
  }

  async drop(): Promise<void> {
    await rm(this.file, { force: true });
  }

  async close(): Promise<void> {
    await this.release().catch(() => undefined);
  }
}

function unwritable(path: string, error: unknown): Error {
  return new Error(
    `Cannot write the journal at ${path} (${messageOf(error)}), and without it a crash could leave a ` +
      "duplicate. Set PULUMI_PRIVATE_CLOUD_JOURNAL_DIR to a folder that you can write to.",
  );
}
