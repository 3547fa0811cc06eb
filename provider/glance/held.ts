/** Proves that what Glance holds is what was asked for. */
import { createHash } from "node:crypto";
import { meter, redactUrl } from "../images";
import type { Algorithm, Digest } from "../images/checksum";
import { ChecksumError } from "../images/verify";
import { InputError } from "../lifecycle/errors";
import type { Image } from "./api";
import { type Draft, MOST_TRIES } from "./draft";
import { ImportFailure } from "./refusals";

export function reportedDigest(image: Image, algorithm: Algorithm): string | undefined {
  if (image.os_hash_algo === algorithm && image.os_hash_value) return image.os_hash_value;
  return (algorithm === "md5" && image.checksum) || undefined;
}

/** Reads the data back for a digest that Glance does not compute. */
export async function heldDigest(
  { glance, context }: Draft,
  image: Image,
  algorithm: Algorithm,
): Promise<string> {
  const reported = reportedDigest(image, algorithm);
  if (reported) return reported;
  const show = meter(context, "reading back to verify", image.size ?? undefined);
  for (let tries = 1; ; tries++) {
    const data = await glance.data(image.id);
    const hash = createHash(algorithm);
    let length = 0;
    try {
      for await (const chunk of data as AsyncIterable<Buffer>) {
        hash.update(chunk);
        show((length += chunk.length));
      }
      if (length === image.size) return hash.digest("hex");
      throw new Error(
        `Glance sent back ${length} of the image's ${image.size} bytes, so it is not verified.`,
      );
    } catch (error) {
      context.signal.throwIfAborted();
      if (tries === MOST_TRIES) throw error;
    }
  }
}

export interface Expectation {
  diskFormat: string;
  digest: Digest | undefined;
  sizeBytes: number | undefined;
}

/** For data that Glance fetched itself. An image that fails is deleted. */
export async function verifyFetched(
  draft: Draft,
  image: Image,
  { diskFormat, digest, sizeBytes }: Expectation,
): Promise<void> {
  const { location } = draft.inputs;
  const converted = image.disk_format !== diskFormat;
  if (digest) {
    const actual = converted ? undefined : await heldDigest(draft, image, digest.algorithm);
    if (actual === digest.hex) return;
    await draft.discard(image);
    if (converted) {
      throw new ImportFailure(
        `Glance converted ${redactUrl(location)} to ${image.disk_format}, so its checksum cannot be verified`,
      );
    }
    throw new InputError("checksum", new ChecksumError(location, digest, actual).message);
  }
  if (converted || sizeBytes === undefined || image.size === sizeBytes) return;
  await draft.discard(image);
  throw new ImportFailure(`Glance got ${image.size} of the ${sizeBytes} bytes of ${redactUrl(location)}`);
}
