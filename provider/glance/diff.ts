/** Whether the program still names the data that the image holds. */
import { isUrl, localContentHash, sameSource, SourceError } from "../images";
import type { Context, Diff, Existing, InputChanges, PlannedChange } from "../lifecycle/definition";
import type { Session } from "../openstack";
import { Glance } from "./api";
import { protectedError } from "./errors";
import type { Inputs, Outputs } from "./fields";

/** A file that has gone is no change: a checkout need not keep what was uploaded long ago. */
async function hashIfPresent(location: string): Promise<string | undefined> {
  try {
    return isUrl(location) ? undefined : await localContentHash(location);
  } catch (error) {
    if (error instanceof SourceError) return undefined;
    throw error;
  }
}

async function compareData(
  { inputs: olds, outputs, imported }: Existing<Inputs, Outputs>,
  news: Inputs,
  changes: InputChanges<Inputs>,
): Promise<void> {
  const keepImage = (field: keyof Inputs) => {
    if (changes.get(field) === "replace") changes.set(field, "state");
  };
  for (const field of ["diskFormat", "containerFormat", "importFromFormat"] as const) {
    if (news[field] === undefined) keepImage(field);
  }
  if ((news.stores ?? []).every((store) => olds.stores?.includes(store))) keepImage("stores");
  if (imported) {
    // These cannot be read back, so they are taken as given.
    const unreadable = ["location", "checksum", "importFromFormat"] as const;
    unreadable.filter((field) => olds[field] === undefined).forEach(keepImage);
  }
  if (olds.location === undefined || news.location === undefined) return;

  if (sameSource({ ...olds, location: olds.location }, { ...news, location: news.location })) {
    keepImage("location");
    keepImage("checksum");
  }
  const isKnown = !changes.unknown.some(([field]) => field === "location");
  const sha256 = isKnown && outputs.__fileSha256 ? await hashIfPresent(news.location) : undefined;
  if (sha256 === undefined) return;
  if (sha256 === outputs.__fileSha256) return changes.set("location", "none");
  changes.set("location", "replace");
  if (olds.location === news.location) changes.warn(`The content of ${news.location} has changed.`);
}

/** The old image would outlive its replacement, in a part of state that no program can change. */
async function refuseReplacingProtected(
  { session }: Context<Session>,
  { existing, replacing }: PlannedChange<Inputs, Outputs>,
) {
  if (replacing && (await new Glance(session).image(existing.id))?.protected)
    throw protectedError(existing.id, "replaced");
}

export const diff: Diff<Inputs, Outputs, Session> = {
  inputs: compareData,
  withService: refuseReplacingProtected,
};
