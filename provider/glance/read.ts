/** Finds an image, and reads it back. Tags and properties that a program never declared are left out. */
import type { Context, Existing, Marked, Observation, Search } from "../lifecycle/definition";
import { NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { fromResponse, imagesNamed, isUuid, onlyMatch, type Session } from "../openstack";
import { Glance, type Image } from "./api";
import { fields, type Inputs, type Outputs } from "./fields";
import { healthOf } from "./status";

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

export async function read(
  { session }: Context<Session>,
  { id, inputs, outputs, imported }: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const image = await new Glance(session).image(id);
  if (!image) return undefined;
  const properties = Object.keys(inputs.properties ?? {}).filter((key) => Object.hasOwn(image, key));
  const sent = outputs.__sentFormat;
  return {
    outputs: outputsOf(image, outputs),
    observed: {
      ...fromResponse(fields, image, inputs),
      properties: Object.fromEntries(properties.map((key) => [key, String(image[key])])),
      // A format that the cloud converted the image to is no drift.
      ...(sent !== undefined && { diskFormat: sent, importFromFormat: sent }),
    },
    unhealthy: imported ? undefined : healthOf(image, outputs.__verified ?? false),
  };
}

export async function findMarked({ session }: Context<Session>, { mark }: Search): Promise<Marked[]> {
  // Glance lists either the hidden images or the others.
  const listings = [{}, { os_hidden: "true" }];
  const label = mark.owner ? { [OWNER_LABEL]: mark.owner } : { [NONCE_LABEL]: mark.nonce };
  const list = (listing: object) => new Glance(session).images({ ...listing, ...(label as object) });
  const images = (await Promise.all(listings.map(list))).flat();
  // Nova copies an image's properties, ours too, to the snapshots of its servers.
  const ours = images.filter((image) => image.owner === session.projectId && !("base_image_ref" in image));
  return ours.map((image) => ({ id: image.id, nonce: image[NONCE_LABEL] as string | undefined }));
}

export async function findId({ session }: Context<Session>, reference: string): Promise<string | undefined> {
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
