/** Maps inputs to Glance's fields and back. Tags and properties that a program never declared are left alone. */
import type { Existing, Observation, Update } from "../lifecycle/definition";
import { type Mark, markLabels } from "../lifecycle/marks";
import { asText, isSameSet } from "../openstack";
import type { Edit, Image } from "./api";
import type { Formats } from "./formats";
import type { Inputs, Outputs, Visibility } from "./schema";

const SCALARS = [
  ["name", "name"],
  ["visibility", "visibility"],
  ["protected", "protected"],
  ["minDiskGiB", "min_disk"],
  ["minRamMiB", "min_ram"],
] as const;

/** Protection is left for last, so that an image with the wrong data can be deleted. */
export function newImageFields(inputs: Inputs, formats: Formats, mark: Mark): Record<string, unknown> {
  return {
    ...asText(inputs.properties),
    ...markLabels(mark),
    name: inputs.name,
    disk_format: formats.disk,
    container_format: formats.container,
    visibility: inputs.visibility,
    tags: [...new Set(inputs.tags)],
    min_disk: inputs.minDiskGiB,
    min_ram: inputs.minRamMiB,
  };
}

const pointerTo = (key: string) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;

export function editsFor(
  image: Image,
  { existing, inputs, changed, repair, failedUpdates }: Update<Inputs, Outputs>,
): Edit[] {
  const isDue = (field: keyof Inputs) => repair || changed.has(field);
  const earlier = [existing.inputs, ...failedUpdates];
  const edits: Edit[] = [];
  for (const [field, key] of SCALARS) {
    // A visibility that is taken out of the program goes back to Glance's default.
    const value = inputs[field] ?? (field === "visibility" && changed.has(field) ? "shared" : undefined);
    if (isDue(field) && value !== undefined && value !== image[key])
      edits.push({ op: "replace", path: `/${key}`, value });
  }
  if (isDue("tags")) {
    const ours = new Set(earlier.flatMap(({ tags = [] }) => tags));
    const value = [...new Set([...image.tags.filter((tag) => !ours.has(tag)), ...(inputs.tags ?? [])])];
    if (!isSameSet(value, image.tags)) edits.push({ op: "replace", path: "/tags", value });
  }
  if (isDue("properties")) {
    const wanted = asText(inputs.properties);
    for (const key of new Set(earlier.flatMap(({ properties = {} }) => Object.keys(properties)))) {
      if (!Object.hasOwn(wanted, key) && Object.hasOwn(image, key))
        edits.push({ op: "remove", path: pointerTo(key) });
    }
    for (const [key, value] of Object.entries(wanted)) {
      if (image[key] !== value) edits.push({ op: "add", path: pointerTo(key), value });
    }
  }
  return edits;
}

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

export function observationOf(
  image: Image,
  { inputs, outputs, imported }: Existing<Inputs, Outputs>,
): Observation<Inputs, Outputs> {
  const held = Object.keys(inputs.properties ?? {}).filter((key) => Object.hasOwn(image, key));
  const stores = image.stores?.split(",");
  // An image is deactivated on purpose, and it is not for a stack to undo that.
  const hasData = image.status === "active" || image.status === "deactivated";
  const reason = hasData ? "its data was never verified" : `its status is ${image.status}`;
  return {
    outputs: outputsOf(image, outputs),
    observed: {
      name: image.name ?? "",
      visibility: image.visibility as Visibility,
      protected: image.protected,
      minDiskGiB: image.min_disk,
      minRamMiB: image.min_ram,
      tags: inputs.tags?.filter((tag) => image.tags.includes(tag)),
      properties: Object.fromEntries(held.map((key) => [key, String(image[key])])),
      diskFormat: outputs.__sentFormat ?? image.disk_format ?? undefined,
      containerFormat: image.container_format ?? undefined,
      ...(outputs.__sentFormat !== undefined && { importFromFormat: outputs.__sentFormat }),
      ...(stores && { stores: inputs.stores?.filter((store) => stores.includes(store)) }),
    },
    unhealthy: imported || (hasData && outputs.__verified) ? undefined : { reason, repair: "replace" },
  };
}
