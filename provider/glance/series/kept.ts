/** The images that were replaced, and that stay hidden in Glance. */
import type { Context, Existing } from "../../lifecycle/definition";
import type { Session } from "../../openstack";
import { Glance, type Image } from "../api";
import { isHeldByStore } from "../errors";
import type { Inputs, Outputs } from "../fields";
import { applyPatches, propertyPatches } from "../patch";
import { ID_LABEL, isCopy, isKept, REPLACED_LABEL, SERIES_LABEL, seriesOf } from "./labels";
import { usageOf } from "./usage";

const MAX_NAME_LENGTH = 255;

export const nameOf = ({ name, id }: Image): string => `"${name}" (${id})`;

/** The series' other images, newest first. Another project could put the same label on one of its own. */
export async function othersInSeries(
  session: Session,
  existing: Existing<Inputs, Outputs>,
): Promise<Image[]> {
  const series = seriesOf(existing);
  const owners = [session.projectId, existing.outputs.owner];
  const images = await new Glance(session).imagesHiddenOrNot({ [SERIES_LABEL]: series, visibility: "all" });
  // `created_at` counts whole seconds.
  const age = (image: Image) => `${image.created_at} ${String(image[REPLACED_LABEL])}`;
  return images
    .filter((image) => image[SERIES_LABEL] === series && image.id !== existing.id)
    .filter((image) => owners.includes(image.owner ?? "") && !isCopy(image))
    .sort((a, b) => age(b).localeCompare(age(a)));
}

export async function keptImages(session: Session, existing: Existing<Inputs, Outputs>): Promise<Image[]> {
  return (await othersInSeries(session, existing)).filter(isKept);
}

/** Hides and dates an image in one call, so that a crash leaves either all of that or none. */
export function markAsKept(context: Context<Session>, image: Image, series: string): Promise<Image> {
  return applyPatches(
    context,
    image.id,
    (now) => {
      const labels = { [SERIES_LABEL]: series, [ID_LABEL]: now.id };
      if (isKept(now)) return propertyPatches(now, labels);
      const date = ` (${now.created_at.slice(0, 10)})`;
      return [
        {
          op: "replace",
          path: "/name",
          value: (now.name ?? "").slice(0, MAX_NAME_LENGTH - date.length) + date,
        },
        { op: "replace", path: "/os_hidden", value: true },
        ...propertyPatches(now, { ...labels, [REPLACED_LABEL]: new Date().toISOString() }),
      ];
    },
    image,
  );
}

/** Why an image cannot be deleted, if it cannot. */
export async function reasonToKeep(session: Session, image: Image): Promise<string | undefined> {
  if (image.protected) return "it is protected";
  const { users, mayHaveOthers } = await usageOf(session, image);
  if (users.length > 0) return `it is in use by ${users.join(", ")}`;
  return mayHaveOthers
    ? "other projects can use it, and only an administrator sees whether they do"
    : undefined;
}

/** Says why, if it leaves the image. */
export async function deleteIfUnused(context: Context<Session>, image: Image): Promise<void> {
  let reason = await reasonToKeep(context.session, image);
  try {
    if (!reason) await new Glance(context.session).delete(image.id);
  } catch (error) {
    if (!isHeldByStore(error)) throw error;
    reason = "it is in use by its store";
  }
  if (reason) context.warn(`The old image ${nameOf(image)} stays, hidden: ${reason}.`);
}

/** Deletes the kept images but the newest `keep`. */
export async function prune(
  context: Context<Session>,
  current: Existing<Inputs, Outputs>,
  keep = 0,
): Promise<void> {
  for (const image of (await keptImages(context.session, current)).slice(keep))
    await deleteIfUnused(context, image);
}
