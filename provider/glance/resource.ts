import { isDeepStrictEqual } from "node:util";
import { urlCredentials } from "../images";
import { parseDigest } from "../images/checksum";
import type { Update } from "../lifecycle/definition";
import { UncertainError } from "../lifecycle/errors";
import { defineProvider } from "../lifecycle/old-definition";
import {
  asText,
  cloudCredentials,
  cloudFields,
  connector,
  hasStatus,
  imagesNamed,
  isSameSet,
  isUuid,
  type Session,
  theOnly,
} from "../openstack";
import { Glance, type Image } from "./api";
import { compare } from "./compare";
import { fillImage } from "./create";
import { findMarked, MOST_TRIES } from "./draft";
import { type Inputs, type Outputs, schema } from "./schema";
import { editsFor, observationOf, outputsOf } from "./metadata";
import { explainVisibility, inUseError, protectedError } from "./refusals";
import { validate, withLocation } from "./validate";

/** Removing a property twice is an error, so each try starts from what the image has by then. */
async function edit(glance: Glance, seen: Image, update: Update<Inputs, Outputs>): Promise<Image> {
  for (let tries = 1, image = seen; ; tries++, image = await glance.existingImage(seen.id)) {
    const edits = editsFor(image, update);
    try {
      return edits.length === 0 ? image : await glance.edit(image.id, edits);
    } catch (error) {
      const mayPass = error instanceof UncertainError || hasStatus(error, 409);
      if (!mayPass || tries === MOST_TRIES) throw explainVisibility(error, update.inputs.visibility);
    }
  }
}

function sameChecksum(a: string, b: string): boolean {
  return parseDigest(a) !== undefined && parseDigest(a)?.hex === parseDigest(b)?.hex;
}

export const provider = defineProvider<
  Inputs,
  Outputs,
  Session,
  "method" | "protected" | "minDiskGiB" | "minRamMiB"
>({
  noun: "image",
  schema,
  fields: {
    ...cloudFields,
    name: "update",
    location: "replace",
    checksum: { effect: "replace", same: sameChecksum },
    method: "state",
    diskFormat: "replace",
    containerFormat: "replace",
    importFromFormat: "replace",
    visibility: "update",
    protected: "update",
    tags: { effect: "update", same: isSameSet },
    properties: { effect: "update", same: (a, b) => isDeepStrictEqual(asText(a), asText(b)) },
    minDiskGiB: "update",
    minRamMiB: "update",
    stores: { effect: "replace", same: isSameSet },
  },
  defaults: { method: "auto", protected: false, minDiskGiB: 0, minRamMiB: 0 },
  connector,
  timeoutMinutes: () => 30,
  autoName: (logicalName, suffix) => `${logicalName.slice(0, 240)}-${suffix}`,
  credentials: (inputs) => [
    ...cloudCredentials(),
    ...urlCredentials({ location: inputs.location, checksum: inputs.checksum }),
  ],
  derived: {
    md5: ["checksum"],
    hash: ["checksum"],
    __fileSha256: ["checksum"],
    __sentFormat: ["diskFormat", "importFromFormat"],
  },
  validate,
  compare,

  /** The old image would outlive its replacement, in a part of state that no program can change. */
  async review({ session }, { existing, replacing }) {
    if (replacing && (await new Glance(session).image(existing.id))?.protected)
      throw protectedError(existing.id, "replaced");
  },

  find: (context, { mark }) => findMarked(context, mark),

  async lookup({ session }, reference) {
    if (isUuid(reference) && (await new Glance(session).image(reference))) return reference;
    // Community and hidden images are only listed on request.
    const listings: Record<string, string>[] = [{}, { visibility: "community" }, { os_hidden: "true" }];
    for (const listing of listings) {
      const image = theOnly(
        await imagesNamed(session, reference, listing),
        "image",
        reference,
        "import or get",
      );
      if (image) return image.id;
    }
    return undefined;
  },

  async create(context, inputs) {
    const known: Partial<Outputs> = {};
    const record = (outputs: Partial<Outputs>) => context.record(Object.assign(known, outputs));
    const image = await fillImage({ ...context, record }, withLocation(inputs));
    record({ __verified: true });
    const existing = { id: image.id, name: context.name, inputs, outputs: known, imported: false };
    const protect = {
      existing,
      inputs,
      changed: new Set(["protected"] as const),
      repair: false,
      failedUpdates: [],
    };
    return outputsOf(await edit(new Glance(context.session), image, protect), known);
  },

  async read({ session }, existing) {
    const image = await new Glance(session).image(existing.id);
    return image && observationOf(image, existing);
  },

  async update({ session }, update) {
    const glance = new Glance(session);
    const image = await edit(glance, await glance.existingImage(update.existing.id), update);
    return outputsOf(image, update.existing.outputs);
  },

  async delete({ session }, { id }) {
    const glance = new Glance(session);
    try {
      await glance.delete(id);
    } catch (error) {
      if (hasStatus(error, 409) && /in use|snapshot/.test(error.detail)) throw inUseError(id, error);
      throw hasStatus(error, 403) && (await glance.image(id))?.protected
        ? protectedError(id, "deleted")
        : error;
    }
  },
});
