/** A create's entry in the journal. Of the inputs that describe the object, it holds only keyed digests. */
import { createHmac } from "node:crypto";
import { statSync } from "node:fs";
import { z } from "zod";
import type { AnyDefinition, Location, Search } from "./definition";
import { changeOf, type Fields, isConnectionSetting, touchesObject, type Values } from "./fields";
import { JournalEntry } from "./journal";
import { createFile } from "./journal-files";
import { ownerOf } from "./marks";
import type { Meta, Request } from "./meta";
import type { Operation } from "./operation";
import { isRecord } from "./paths";
import { secretPaths } from "./secrets";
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
  /** What leads to the object once no program has its resource. The first release wrote none. */
  resource: z
    .object({
      urn: z.string(),
      folder: z.string(),
      location: z.object({ key: z.record(z.string(), z.string()), label: z.string() }),
      /** Only those that are plain text, such as a URI or a cloud's name. */
      settings: z.record(z.string(), z.string()),
    })
    .optional(),
});

export type CreateEntry = z.infer<typeof schema>;

export type ResourceInEntry = NonNullable<CreateEntry["resource"]>;

export const createEntryAt = (file: string): JournalEntry<CreateEntry> => new JournalEntry(file, schema);

export const createEntryOf = (meta: Meta, location: Location): JournalEntry<CreateEntry> =>
  createEntryAt(createFile({ meta, location }));

export function resourceInEntry(
  definition: AnyDefinition,
  request: Request,
  { key, label }: Location,
): ResourceInEntry {
  const secret = secretPaths(definition, request).map(([name]) => name);
  const settings = Object.entries(request.inputs).filter(
    (input): input is [string, string] =>
      isConnectionSetting(changeOf(definition.fields, input[0])) &&
      typeof input[1] === "string" &&
      !secret.includes(input[0]),
  );
  return {
    urn: request.meta.urn,
    folder: process.cwd(),
    location: { key, label },
    settings: Object.fromEntries(settings),
  };
}

export function isBeingSaved(journal: JournalEntry<CreateEntry>): boolean {
  const writtenAt = journal.read()?.reported && statSync(journal.file, { throwIfNoEntry: false })?.mtimeMs;
  return writtenAt !== undefined && Math.abs(Date.now() - writtenAt) < SAVING_MS;
}

/** A result that was reported a moment ago may be that of a live run on another back end, with the same URN. */
export async function waitUntilSavedOrLost(
  journal: JournalEntry<CreateEntry>,
  operation: Operation,
): Promise<void> {
  await waitFor(
    () => Promise.resolve(isBeingSaved(journal)),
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
