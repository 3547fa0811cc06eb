/** Finds an image, and reads it back. Tags and properties that a program never declared are left out. */
import type { Context, Existing, Marked, Observation, ReadContext, Search } from "../lifecycle/definition";
import { NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { fromResponse, imagesNamed, isUuid, onlyMatch, type Session } from "../openstack";
import { Glance, type Image } from "./api";
import { fields, type Inputs, type Outputs } from "./fields";
import { findNewest, NEWEST } from "./find";
import { readMembers } from "./members";
import { keptImages, nameOf } from "./series/kept";
import { isCopy, isKept } from "./series/labels";
import { hasData, unverified } from "./status";

/** The project that a create gives its image to. */
export const OWNER_NOTE = "owner";

/** @param known What Glance cannot tell: how the image was made. */
export function outputsOf(image: Image, known: Partial<Outputs>): Outputs {
  return {
    ...known,
    name: image.name ?? "",
    owner: image.owner ?? undefined,
    status: image.status,
    sizeBytes: image.size ?? undefined,
    virtualSizeBytes: image.virtual_size ?? undefined,
    md5: image.checksum ?? undefined,
    hash: image.os_hash_value ?? undefined,
    hashAlgorithm: image.os_hash_algo ?? undefined,
    diskFormat: image.disk_format ?? undefined,
    containerFormat: image.container_format ?? undefined,
    visibility: image.visibility,
    protected: image.protected,
  };
}

async function warnOfKeptImages(
  context: Context<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<void> {
  const kept = await keptImages(context.session, existing);
  if (kept.length === 0) return;
  context.warn(
    `The image has gone, so nothing manages the hidden ones that it replaced: ${kept.map(nameOf).join(", ")}. Delete them once they are not needed.`,
  );
}

export async function read(
  context: ReadContext<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const { id, inputs, outputs, imported } = existing;
  const glance = new Glance(context.session);
  const image = await glance.image(id);
  if (!image) {
    if (context.refreshing && outputs.__series !== undefined) await warnOfKeptImages(context, existing);
    return undefined;
  }
  const properties = Object.keys(inputs.properties ?? {}).filter((key) => Object.hasOwn(image, key));
  const sent = outputs.__sentFormat;
  const observed: Partial<Inputs> = {
    ...fromResponse(fields, image, inputs),
    properties: Object.fromEntries(properties.map((key) => [key, String(image[key])])),
    deactivated: image.status === "deactivated",
    members: await readMembers(glance, image, inputs.members),
    // A format that the cloud converted the image to is no drift.
    ...(sent !== undefined && { diskFormat: sent, importFromFormat: sent }),
  };
  const isWhole = imported || outputs.__verified;
  // A new image would have a new id, and the servers that name this one would be replaced with it.
  if (isWhole && context.refreshing && !hasData(image))
    context.warn(
      `The image's status has become ${image.status}, so it cannot be used. For a new one, run \`pulumi up --replace\` on it.`,
    );
  return {
    outputs: outputsOf(image, outputs),
    observed,
    unhealthy: isWhole ? undefined : unverified(image, inputs.imageId !== undefined),
  };
}

export async function findMarked({ session }: Context<Session>, { mark, notes }: Search): Promise<Marked[]> {
  const owner = notes[OWNER_NOTE];
  const label = mark.owner ? { [OWNER_LABEL]: mark.owner } : { [NONCE_LABEL]: mark.nonce };
  // Another project's community images are only listed on request.
  const images = await new Glance(session).imagesHiddenOrNot({ ...label, visibility: owner && "all" });
  // Nova copies an image's properties, ours too, to the snapshots of its servers.
  return images
    .filter((image) => [session.projectId, owner].includes(image.owner ?? ""))
    .filter((image) => !("base_image_ref" in image) && !isCopy(image) && !isKept(image))
    .map((image) => ({ id: image.id, nonce: image[NONCE_LABEL] as string | undefined }));
}

export async function findId(
  { session }: Context<Session>,
  reference: string,
  inputs: Partial<Inputs>,
): Promise<string | undefined> {
  if (reference === NEWEST) return findNewest(session, inputs);
  if (isUuid(reference) && (await new Glance(session).image(reference))) return reference;
  // Community and hidden images are only listed on request.
  const listings: Record<string, string>[] = [{}, { visibility: "community" }, { os_hidden: "true" }];
  for (const listing of listings) {
    const image = onlyMatch(
      await imagesNamed(session, reference, listing),
      "image",
      reference,
      "import or get",
    );
    if (image) return image.id;
  }
  return undefined;
}
