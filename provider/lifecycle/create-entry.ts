/** A create's entry in the journal. It holds no input, only keyed digests of them. */
import { createHmac } from "node:crypto";
import { statSync } from "node:fs";
import { z } from "zod";
import type { Location, Search } from "./definition";
import { type Fields, touchesObject, type Values } from "./fields";
import { JournalEntry } from "./journal";
import { createFile } from "./journal-files";
import { ownerOf } from "./marks";
import type { Meta } from "./meta";
import type { Operation } from "./operation";
import { isRecord } from "./paths";
import { done, pending, waitFor } from "./wait";

/** How long a run that is alive may take from our reply to dropping the entry. */
const SAVING_MS = 10_000;

const schema = z.object({
  nonce: z.string(),
  /** Only a name that we made up. One that the program gives may be secret, and is among the digests. */
  generatedName: z.string().optional(),
  digests: z.record(z.string(), z.string()),
  notes: z.record(z.string(), z.string()),
  reported: z.object({ createdAt: z.string(), mayShareId: z.boolean() }).optional(),
});

export type CreateEntry = z.infer<typeof schema>;

export const createEntryOf = (meta: Meta, location: Location): JournalEntry<CreateEntry> =>
  new JournalEntry(createFile({ meta, location }), schema);

/** A result that was reported a moment ago may be that of a live run on another back end, with the same URN. */
export async function waitUntilSavedOrLost(
  journal: JournalEntry<CreateEntry>,
  operation: Operation,
): Promise<void> {
  const isBeingSaved = () => {
    const writtenAt = journal.read()?.reported && statSync(journal.file, { throwIfNoEntry: false })?.mtimeMs;
    return Promise.resolve(writtenAt !== undefined && Math.abs(Date.now() - writtenAt) < SAVING_MS);
  };
  await waitFor(
    isBeingSaved,
    (saving) => (saving ? pending("waiting for an earlier run to end") : done()),
    operation,
  );
}

export function searchFor({ nonce, notes }: CreateEntry, urn: string, name: string): Search {
  return { mark: { nonce, owner: ownerOf(urn) }, name, notes };
}

const describesObject = (fields: Fields, name: string) =>
  touchesObject(fields[name]?.change) && !fields[name]?.onlyAffectsOutputs;

export function digestsOf(fields: Fields, nonce: string, inputs: Values): Record<string, string> {
  const sortKeys = (_: string, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  const digest = (value: unknown) =>
    createHmac("sha256", nonce).update(JSON.stringify(value, sortKeys)).digest("hex");
  const described = Object.entries(inputs).filter(([name]) => describesObject(fields, name));
  return Object.fromEntries(described.map(([name, value]) => [name, digest(value)]));
}

export function changedSince(entry: CreateEntry, fields: Fields, inputs: Values): string[] {
  const digests = digestsOf(fields, entry.nonce, inputs);
  const names = Object.keys({ ...digests, ...entry.digests }).filter((name) => describesObject(fields, name));
  return names.filter((name) => digests[name] !== entry.digests[name]);
}
