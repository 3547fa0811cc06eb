/** Changes an image's metadata. Tags and properties that a program never declared are left alone. */
import type { Context, Update } from "../lifecycle/definition";
import { UncertainError } from "../lifecycle/errors";
import { retry } from "../lifecycle/retry";
import { asText, hasStatus, isSameSet, type Session, toUpdateRequest } from "../openstack";
import { Glance, type Image, MAX_ATTEMPTS, type Patch } from "./api";
import { explainVisibility } from "./errors";
import { fields, type Inputs, type Outputs } from "./fields";
import { outputsOf } from "./read";

const pointerTo = (key: string) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;

function patchesFor(image: Image, update: Update<Inputs, Outputs>): Patch[] {
  const { existing, inputs, changed, repair, failedUpdates } = update;
  const earlier = [existing.inputs, ...failedUpdates];
  const { tags, ...values } = toUpdateRequest(fields, update);
  const patches: Patch[] = Object.entries(values)
    .filter(([key, value]) => value !== image[key])
    .map(([key, value]) => ({ op: "replace", path: pointerTo(key), value }));
  if (repair || changed.has("tags")) {
    const ours = new Set(earlier.flatMap(({ tags = [] }) => tags));
    const value = [...new Set([...image.tags.filter((tag) => !ours.has(tag)), ...(inputs.tags ?? [])])];
    if (!isSameSet(value, image.tags)) patches.push({ op: "replace", path: "/tags", value });
  }
  if (repair || changed.has("properties")) {
    const wanted = asText(inputs.properties);
    for (const key of new Set(earlier.flatMap(({ properties = {} }) => Object.keys(properties)))) {
      if (!Object.hasOwn(wanted, key) && Object.hasOwn(image, key))
        patches.push({ op: "remove", path: pointerTo(key) });
    }
    for (const [key, value] of Object.entries(wanted)) {
      if (image[key] !== value) patches.push({ op: "add", path: pointerTo(key), value });
    }
  }
  return patches;
}

/**
 * Removing a property twice is an error, so each attempt starts from what the image has by then.
 * @param justRead Saves the first attempt from reading the image.
 */
export function applyUpdate(
  { session, signal }: Context<Session>,
  update: Update<Inputs, Outputs>,
  justRead?: Image,
): Promise<Image> {
  const glance = new Glance(session);
  const patch = async (attempt: number) => {
    const image = (attempt === 1 && justRead) || (await glance.existingImage(update.existing.id));
    const patches = patchesFor(image, update);
    return patches.length === 0 ? image : glance.patch(image.id, patches);
  };
  const retryIf = (error: unknown) => error instanceof UncertainError || hasStatus(error, 409);
  return retry(patch, { signal, attempts: MAX_ATTEMPTS, retryIf }).catch((error: unknown) => {
    throw explainVisibility(error, update.inputs.visibility);
  });
}

export async function update(context: Context<Session>, update: Update<Inputs, Outputs>): Promise<Outputs> {
  return outputsOf(await applyUpdate(context, update), update.existing.outputs);
}
