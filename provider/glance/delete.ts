import pLimit from "p-limit";
import type { DeleteContext, Existing } from "../lifecycle/definition";
import { hasStatus, type Session } from "../openstack";
import { Glance, type Image } from "./api";
import { inUseError, isHeldByStore, protectedError } from "./errors";
import type { Inputs, Outputs } from "./fields";
import { deleteIfUnused, markAsKept, nameOf, othersInSeries, prune } from "./series/kept";
import { asksForSeries, ID_LABEL, isKept, keepOf, SERIES_LABEL, seriesOf } from "./series/labels";
import { usageOf } from "./series/usage";

type Target = Existing<Inputs, Outputs>;

async function deleteOne(glance: Glance, id: string): Promise<void> {
  try {
    await glance.delete(id);
  } catch (error) {
    if (isHeldByStore(error)) throw inUseError(id, error);
    throw hasStatus(error, 403) && (await glance.image(id))?.protected
      ? protectedError(id, "deleted")
      : error;
  }
}

/** The image in state goes last, so that after a failure it still leads to the others. */
async function deleteSeries(context: DeleteContext<Session>, images: Image[]): Promise<void> {
  const inUse: string[] = [];
  for (const image of images) {
    if (image.protected) throw protectedError(image.id, "deleted");
    const { users } = await usageOf(context.session, image);
    if (users.length > 0) inUse.push(`The image ${nameOf(image)} is in use by ${users.join(", ")}.`);
  }
  if (inUse.length > 0) {
    throw new Error(
      `${inUse.join(" ")} Nothing was deleted. Delete or rebuild those first, or leave the images in Glance with ` +
        "the resource option retainOnDelete or with `pulumi state delete`.",
    );
  }
  for (const { id } of images) await deleteOne(new Glance(context.session), id);
}

/** A run that was cut short leaves the delete to a later one, which may know the replacement only by its label. */
async function findReplacement(context: DeleteContext<Session>, image: Image | undefined, others: Image[]) {
  const { session, replacementId } = context;
  if (replacementId !== undefined) return new Glance(session).image(replacementId);
  const newer = image && others.find((other) => !isKept(other) && other.created_at >= image.created_at);
  if (newer)
    context.warn(
      `${nameOf(newer)} was made to replace this image, which stays or goes as that one's keep says.`,
    );
  return newer;
}

async function deleteOrKeep(context: DeleteContext<Session>, existing: Target): Promise<void> {
  const { session, replacementOwner } = context;
  const { id, inputs, outputs, imported } = existing;
  const glance = new Glance(session);
  const [image, others] = await Promise.all([glance.image(id), othersInSeries(session, existing)]);
  const kept = others.filter(isKept);
  const replacement = await findReplacement(context, image, others);
  const newSeries = replacement?.[SERIES_LABEL] as string | undefined;
  const isInSeries = asksForSeries(inputs) || kept.length > 0;
  const series =
    newSeries ?? (isInSeries && replacementOwner && !replacement ? seriesOf(existing) : undefined);
  if (series === undefined)
    return isInSeries ? deleteSeries(context, image ? [...kept, image] : kept) : deleteOne(glance, id);

  // `up --replace` does not tell a create what it replaces, so the new image has begun a series of its own.
  for (const one of kept) await markAsKept(context, one, series);
  const old = image && (await markAsKept(context, image, series));
  if (old && !outputs.__verified && !imported) await deleteIfUnused(context, old);
  // A replacement that failed is no reason to give up an image that works.
  if (!replacement || replacement[ID_LABEL] === undefined) return;
  const current = { ...existing, id: replacement.id, outputs: { ...outputs, __series: series } };
  await prune(context, current, keepOf(replacement));
}

/** After a failed replacement, Pulumi deletes two images of one series side by side. */
const oneAtATime = pLimit(1);

export function deleteImage(context: DeleteContext<Session>, existing: Target): Promise<void> {
  const { inputs, outputs } = existing;
  const isInSeries = asksForSeries(inputs) || outputs.__series !== undefined;
  return isInSeries ? oneAtATime(deleteOrKeep, context, existing) : deleteOrKeep(context, existing);
}
