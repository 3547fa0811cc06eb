/** Changes an image's fields and properties. */
import type { Context } from "../lifecycle/definition";
import { UncertainError } from "../lifecycle/errors";
import { retry } from "../lifecycle/retry";
import { hasStatus, type Session } from "../openstack";
import { Glance, type Image, type Patch } from "./api";

export const pointerTo = (key: string): string => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;

export function propertyPatches(image: Image, wanted: Record<string, string>): Patch[] {
  return Object.entries(wanted)
    .filter(([key, value]) => image[key] !== value)
    .map(([key, value]) => ({ op: "add", path: pointerTo(key), value }));
}

/**
 * Removing a property twice is an error, so each attempt starts from what the image has by then.
 * @param justRead Saves the first attempt from reading the image.
 */
export function applyPatches(
  { session, signal }: Context<Session>,
  id: string,
  patchesFor: (image: Image) => Patch[],
  justRead?: Image,
): Promise<Image> {
  const glance = new Glance(session);
  const patch = async (attempt: number) => {
    const image = (attempt === 1 && justRead) || (await glance.existingImage(id));
    const patches = patchesFor(image);
    return patches.length === 0 ? image : glance.patch(id, patches);
  };
  const retryIf = (error: unknown) => error instanceof UncertainError || hasStatus(error, 409);
  return retry(patch, { signal, retryIf });
}
