/** Copies an image to more stores. */
import type { Context } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import { sendOnce } from "../lifecycle/send-once";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus, type Session } from "../openstack";
import { Glance, type Image } from "./api";
import { copyProgress, isImporting, storesOf } from "./status";

const COPY = { name: "copy-image" };

export const missingStores = (image: Image, wanted: string[] = []): string[] =>
  [...new Set(wanted)].filter((store) => !storesOf(image).includes(store));

/**
 * By default, policy lets only administrators copy. Glance has no call that asks, but it applies the policy
 * before it refuses a copy to a store that has the image already, and that changes nothing.
 */
export async function mayCopy(glance: Glance, image: Image): Promise<boolean> {
  if (!(await glance.importMethods()).includes(COPY.name)) return false;
  if (image.status !== "active" || isImporting(image) || storesOf(image).length === 0) return true;
  try {
    await glance.startImport(image.id, COPY, storesOf(image), { repeatable: true });
    return true;
  } catch (error) {
    if (!hasStatus(error, 400, 403, 409)) throw error;
    return error.status !== 403;
  }
}

export async function copyToStores(context: Context<Session>, id: string, wanted: string[]): Promise<Image> {
  const glance = new Glance(context.session);
  const read = () => glance.existingImage(id);
  // An interrupted run may have begun a copy.
  const idle = await waitFor(
    read,
    (image) => (isImporting(image) ? pending("Glance is copying it") : done()),
    context,
  );
  const stores = missingStores(idle, wanted);
  if (stores.length === 0) return idle;
  const ifStarted = async () => {
    const image = await read();
    return isImporting(image) || missingStores(image, stores).length === 0 ? image : undefined;
  };
  await sendOnce<unknown>(() => glance.startImport(id, COPY, stores), ifStarted, context).catch(
    (error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      const problem =
        'the cloud\'s policy does not let you copy an image. To have it made again instead, set the resource option replaceOnChanges: ["stores"].';
      throw new InputError("stores", `${problem} (${error.message})`, { cause: error });
    },
  );
  return waitFor(read, (image) => copyProgress(image, stores), context);
}
