/** Changes an image in place. Tags and properties that a program never declared are left alone. */
import type { Context, RecordingContext, Update } from "../lifecycle/definition";
import { NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { asText, isSameSet, type Session, toUpdateRequest } from "../openstack";
import { Glance, type Image, type Patch } from "./api";
import { fillImage } from "./data/fill";
import { NewImage } from "./data/new-image";
import { withLocation } from "./data/source";
import { explainRefusal } from "./errors";
import { fields, type Inputs, type Outputs } from "./fields";
import { addMembers, removeMembers } from "./members";
import { applyPatches, pointerTo, propertyPatches } from "./patch";
import { outputsOf } from "./read";
import { keptImages, prune } from "./series/kept";
import { labelsForCurrent } from "./series/labels";
import { copyToStores, missingStores } from "./stores";

/** Who may use an image is the same for those that are kept. */
const ACCESS = ["visibility", "members", "owner"] as const;

function patchesFor(image: Image, update: Update<Inputs, Outputs>): Patch[] {
  const { existing, inputs, changed, repair, failedUpdates } = update;
  const earlier = [existing.inputs, ...failedUpdates];
  const { tags, ...values } = toUpdateRequest(fields, update);
  if (changed.has("members") && inputs.members?.length) values.visibility = "shared";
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
    patches.push(...propertyPatches(image, wanted));
  }
  return [...patches, ...propertyPatches(image, labelsForCurrent(existing, inputs))];
}

/** Only a shared image's members can be changed, and only an active image can be copied. */
export async function applyUpdate(
  context: Context<Session>,
  update: Update<Inputs, Outputs>,
  before: Image,
): Promise<Image> {
  const { inputs, changed, repair } = update;
  const glance = new Glance(context.session);
  const isDue = (input: keyof Inputs) => changed.has(input) || (repair && inputs[input] !== undefined);
  const { id } = before;
  if (isDue("members")) await removeMembers(glance, before, update);
  let image = await applyPatches(context, id, (now) => patchesFor(now, update), before).catch(
    (error: unknown) => {
      throw explainRefusal(error, inputs);
    },
  );
  if (isDue("members")) await addMembers(context, image, inputs);
  const act = async (action: "deactivate" | "reactivate") => {
    await glance.act(id, action);
    image = await glance.existingImage(id);
  };
  if (isDue("deactivated") && !inputs.deactivated && image.status === "deactivated") await act("reactivate");
  if (isDue("stores") && missingStores(image, inputs.stores).length > 0)
    image = await copyToStores(context, id, inputs.stores ?? []);
  if (isDue("deactivated") && inputs.deactivated && image.status === "active") await act("deactivate");
  return image;
}

async function updateKept(context: Context<Session>, update: Update<Inputs, Outputs>): Promise<void> {
  const { existing, inputs } = update;
  if (update.changed.has("keep")) await prune(context, existing, inputs.keep);
  const changed = new Set(ACCESS.filter((input) => update.changed.has(input)));
  if (changed.size === 0) return;
  for (const image of await keptImages(context.session, existing)) {
    await applyUpdate(
      context,
      { ...update, existing: { ...existing, outputs: {} }, changed, repair: false },
      image,
    );
  }
}

/** Finishes a failed create whose image cannot be replaced, as its id is fixed. */
function fillAgain(
  context: RecordingContext<Session, Outputs>,
  image: Image,
  inputs: Inputs,
): Promise<Image> {
  const mark = { nonce: String(image[NONCE_LABEL]), owner: String(image[OWNER_LABEL]) };
  const asCreate = {
    mark,
    name: image.name ?? "",
    notes: {},
    resumed: true,
    note: () => Promise.resolve(),
    createOnce: () => Promise.resolve(image.id),
  };
  return fillImage(new NewImage({ ...context, ...asCreate }, withLocation(inputs)));
}

export async function update(
  context: RecordingContext<Session, Outputs>,
  update: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const { existing, inputs } = update;
  const known = { ...existing.outputs };
  const record = (outputs: Partial<Outputs>) => context.record(Object.assign(known, outputs));
  let image = await new Glance(context.session).existingImage(existing.id);
  if (!existing.imported && !known.__verified) {
    image = await fillAgain({ ...context, record }, image, { ...inputs, imageId: image.id });
    record({ __verified: true });
  }
  // The kept images come first: they are found by the owner that they have now.
  if (known.__series !== undefined) await updateKept(context, update);
  return outputsOf(await applyUpdate(context, update, image), known);
}
