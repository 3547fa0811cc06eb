/** Whether the program still names the data that the image holds, and what a change costs. */
import { isUrl, localContentHash, sameSource, SourceError } from "../images";
import type { Context, Diff, Existing, InputChanges, PlannedChange } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { connector, isSameSet, type Session } from "../openstack";
import { Glance } from "./api";
import { protectedError } from "./errors";
import type { Inputs, Outputs } from "./fields";
import { keptImages, nameOf, reasonToKeep } from "./series/kept";
import { asksForSeries } from "./series/labels";
import { compareWithPublished } from "./series/track";
import { mayCopy, missingStores } from "./stores";

const DATA_INPUTS = ["location", "checksum", "diskFormat", "containerFormat", "importFromFormat"] as const;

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
  for (const field of ["diskFormat", "containerFormat", "importFromFormat", "imageId"] as const) {
    if (news[field] === undefined) keepImage(field);
  }
  if (changes.get("stores") && (news.stores ?? []).every((store) => olds.stores?.includes(store)))
    changes.set("stores", "state");
  const isEmpty = !imported && !outputs.__verified && outputs.status === "queued";
  if (isEmpty && olds.imageId !== undefined && !changes.get("imageId")) {
    // A failed create has left an empty image, whose id no other can have.
    for (const field of DATA_INPUTS) if (changes.get(field)) changes.set(field, "update");
    return;
  }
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

async function replaceIfCopyIsForbidden(
  operation: Operation,
  { id, declared }: Existing<Inputs, Outputs>,
  inputs: Inputs,
  changes: InputChanges<Inputs>,
): Promise<void> {
  if (
    changes.get("stores") !== "update" ||
    changes.isReplacing() ||
    changes.unknown.some(([input]) => input === "cloud")
  )
    return;
  const glance = new Glance((await connector.connect(inputs, operation)).session);
  const image = await glance.image(id);
  const isUnknown = changes.unknown.some(([input]) => input === "stores");
  if (!image || (!isUnknown && missingStores(image, inputs.stores).length === 0)) return;
  const staysDeactivated =
    image.status === "deactivated" && (inputs.deactivated ?? !changes.get("deactivated"));
  // Drift that asks for a replacement ends as a warning.
  const isDrift = declared?.stores !== undefined && isSameSet(declared.stores, inputs.stores ?? []);
  if (staysDeactivated && !isDrift)
    return changes.refuse(
      "stores",
      "Glance copies only an active image. Set deactivated: false for this change.",
    );
  if (!staysDeactivated && (await mayCopy(glance, image))) return;
  changes.set("stores", "replace");
  changes.warn(
    "Adding a store replaces the image, because this cloud does not let you use copy-image. By default only administrators may.",
  );
}

async function refuseReplacement(
  { session }: Context<Session>,
  { existing: { id }, inputs }: PlannedChange<Inputs, Outputs>,
): Promise<void> {
  const image = await new Glance(session).image(id);
  // The old image would outlive its replacement, in a part of state that no program can change.
  if (image?.protected) throw protectedError(id, "replaced");
  if (image && inputs.imageId?.toLowerCase() === id) {
    throw new InputError(
      "imageId",
      "this change needs a new image, and Glance gives no id twice. Choose another id for it, or leave imageId out.",
    );
  }
}

async function warnOfImagesToDelete(
  context: Context<Session>,
  { existing, inputs, changed, replacing }: PlannedChange<Inputs, Outputs>,
): Promise<void> {
  if (!(replacing || changed.has("keep")) || !(existing.outputs.__series ?? asksForSeries(inputs))) return;
  const { session } = context;
  const replaced =
    replacing && existing.outputs.__verified ? await new Glance(session).image(existing.id) : undefined;
  const images = [...(replaced ? [replaced] : []), ...(await keptImages(session, existing))];
  for (const image of images.slice(inputs.keep ?? 0)) {
    const reason = await reasonToKeep(session, image);
    context.warn(
      reason
        ? `The old image ${nameOf(image)} stays, hidden: ${reason}.`
        : `The old image ${nameOf(image)} will be deleted, as keep is ${inputs.keep ?? 0}.`,
    );
  }
}

export const diff: Diff<Inputs, Outputs, Session> = {
  inputs: compareData,
  async online(...change) {
    await compareWithPublished(...change);
    await replaceIfCopyIsForbidden(...change);
  },
  async withService(context, change) {
    if (change.replacing) await refuseReplacement(context, change);
    await warnOfImagesToDelete(context, change);
  },
};
