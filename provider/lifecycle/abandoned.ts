/** The journal's creates that no run is working on, whichever resource they were for. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type CreateEntry, createEntryAt, isBeingSaved } from "./create-entry";
import type { AnyDefinition, Context, Location } from "./definition";
import { isCreateFile, journalFolder } from "./journal-files";
import { isSameLocation } from "./location";
import { ownerOf } from "./marks";

export interface AbandonedCreate {
  file: string;
  entry: CreateEntry;
}

export async function abandonedCreates(journalDir: string | undefined): Promise<AbandonedCreate[]> {
  const folder = journalFolder(journalDir);
  const names = existsSync(folder) ? readdirSync(folder).filter(isCreateFile).sort() : [];
  const creates = names.map(async (name) => {
    const journal = createEntryAt(join(folder, name));
    const entry = journal.read();
    return !entry || isBeingSaved(journal) || (await journal.isLocked())
      ? []
      : [{ file: journal.file, entry }];
  });
  return (await Promise.all(creates)).flat();
}

/** The ids of the objects that this create made. */
export async function findObjects(
  definition: AnyDefinition,
  context: Context<unknown>,
  { nonce, notes, resource, generatedName = "" }: CreateEntry,
): Promise<string[]> {
  const mark = { nonce, owner: resource ? ownerOf(resource.urn) : "" };
  const marked = await definition.findMarked(context, { mark, name: generatedName, notes });
  return marked.filter((one) => one.nonce === nonce).map(({ id }) => id);
}

/** An imported object is no leftover: no other resource may take it over, and `leftovers` must not list it. */
export async function dropCreatesOf(
  definition: AnyDefinition,
  context: Context<unknown>,
  { id, location, meta }: { id: string; location: Location; meta: { journalDir?: string } },
): Promise<void> {
  for (const { file, entry } of await abandonedCreates(meta.journalDir)) {
    if (entry.resource && !isSameLocation(entry.resource.location, location)) continue;
    if ((await findObjects(definition, context, entry)).includes(id)) await createEntryAt(file).drop();
  }
}
