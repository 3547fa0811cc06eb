/**
 * Where the journal's entries are, and when they go. The SDK uses this file too, so it loads only Node's own
 * modules: the engine saves a result some time after our reply, and only the program learns when.
 */
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Location } from "./definition";
import type { State } from "./state";

/** What identifies one create's result, or one update's, in the journal. */
export type Saved = Pick<State, "id" | "location" | "createdAt" | "updatedAt" | "meta">;

/** In the entry of a create whose result was returned to the engine. */
export interface Reported {
  createdAt: string;
  /** The engine may hold an older state with this object's id, and go on to delete that one. */
  mayShareId: boolean;
}

export const locationId = (location: Location): string => JSON.stringify(Object.entries(location.key).sort());

export function journalFolder(journalDir: string | undefined): string {
  const stateHome = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  const chosen = journalDir || process.env.PULUMI_PRIVATE_CLOUD_JOURNAL_DIR;
  return resolve(chosen || join(stateHome, "pulumi-private-cloud", "journal"));
}

function fileFor(journalDir: string | undefined, key: string[], ending: string): string {
  const name = createHash("sha256").update(JSON.stringify(key)).digest("hex").slice(0, 32);
  return join(journalFolder(journalDir), name + ending);
}

export const isCreateFile = (name: string): boolean => /^[\da-f]{32}\.json$/.test(name);

/** A create that state may not hold yet. */
export const createFile = ({ meta, location }: Pick<Saved, "meta" | "location">): string =>
  fileFor(meta.journalDir, [process.cwd(), meta.urn, locationId(location)], ".json");

/** The updates that state may not hold yet. */
export const updateFile = ({ meta, location, id }: Saved): string =>
  fileFor(meta.journalDir, [locationId(location), id], ".update.json");

/** The newest create that gave this id. It is kept while the object lives. */
const newestFile = ({ meta, location, id }: Saved): string =>
  fileFor(meta.journalDir, [locationId(location), id], ".newest.json");

/** A file that cannot be read counts as lost. */
export function readJournalFile<T = unknown>(file: string): T | undefined {
  // A preview asks for three files of each resource, and an error for each is slow to make.
  if (!existsSync(file)) return undefined;
  try {
    return JSON.parse(readFileSync(file, "utf8")) as T;
  } catch {
    return undefined;
  }
}

/** Drops the entries that this state, which the engine is known to have saved, makes needless. */
export function dropSavedEntries(saved: Saved): void {
  const { createdAt, updatedAt = "" } = saved;
  const reported = readJournalFile<{ reported?: Reported }>(createFile(saved))?.reported;
  if (reported && reported.createdAt === createdAt) {
    if (reported.mayShareId) {
      writeFileSync(newestFile(saved), JSON.stringify({ createdAt }), { mode: 0o600, flush: true });
    }
    rmSync(createFile(saved), { force: true });
  }
  const update = readJournalFile<{ updatedAt: string; moveFile?: string }>(updateFile(saved));
  if (update && update.updatedAt <= updatedAt) {
    if (update.moveFile !== undefined) rmSync(update.moveFile, { force: true });
    rmSync(updateFile(saved), { force: true });
  }
}

/** When the newest create that gave this id ended, if the journal knows of one. */
export const newestCreateOf = (saved: Saved): string | undefined =>
  readJournalFile<{ createdAt: string }>(newestFile(saved))?.createdAt;

export function dropEntriesOfDeleted(saved: Saved): void {
  for (const file of [updateFile(saved), newestFile(saved)]) {
    if (readJournalFile(file)) rmSync(file, { force: true });
  }
}
