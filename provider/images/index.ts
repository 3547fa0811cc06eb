/** Fetches, verifies, decompresses and identifies images. `field` is the input that errors name. */
import { InputError, messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import type { Path } from "../lifecycle/paths";
import { fetchWhileUsing, type UseArriving } from "./arriving";
import { CACHE_VARIABLE, cacheFolder } from "./cache";
import { parseDigest } from "./checksum";
import { cachedImage, fetchLocal, fetchUrl, type Image } from "./fetch";
import { assertUnchanged, findLocal } from "./local";
import { type ImageSummary, peek } from "./peek";
import { hideCredentials, isUrl, type Source, SourceError } from "./source";
import { expectedDigest } from "./verify";

export type { ArrivingImage } from "./arriving";
export type { Image } from "./fetch";
export type { Format } from "./format";
export { localContentHash } from "./local";
export type { ImageSummary } from "./peek";
export { meter } from "./size";
export {
  canonical,
  checksumField,
  isUrl,
  locationField,
  redactUrl,
  sameSource,
  signatureField,
  type Source,
  SourceError,
  urlCredentials,
} from "./source";

/** Reports a source that cannot be used as bad input. */
export async function asInputError<T>(field: Path | string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof SourceError) throw new InputError(field, error.message, { cause: error });
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new Error(
      `The image cache in ${cacheFolder()} failed: ${messageOf(error)}. Make room there, or set ` +
        `${CACHE_VARIABLE} to another folder.`,
      { cause: error },
    );
  }
}

/**
 * Gives `use` the whole image as a file, which is good until `use` ends.
 * @param useArriving Is tried first while a large image is being downloaded.
 */
export async function withImage<T>(
  source: Source,
  operation: Operation,
  use: (image: Image) => Promise<T>,
  field: Path | string = "location",
  useArriving?: UseArriving<T>,
): Promise<T> {
  hideCredentials(source, operation);
  const expected = await asInputError(field, expectedDigest(source, operation));
  if (isUrl(source.location)) {
    const fetch = (fetching: Operation) => asInputError(field, fetchUrl(source, expected, fetching));
    if (!useArriving) return use(await fetch(operation));
    const outcome = await fetchWhileUsing(source, expected, operation, fetch, useArriving);
    return "image" in outcome ? use(outcome.image) : outcome.result;
  }
  const file = await asInputError(field, findLocal(source.location));
  const image = await asInputError(field, fetchLocal(source, file, expected, operation));
  const result = await use(image);
  if (image.path === file.path) await asInputError(field, assertUnchanged(file));
  return result;
}

/** Proves that a source is there and looks like an image. It reads no checksum file and verifies nothing. */
export async function peekImage(
  source: Source,
  operation: Operation,
  field: Path | string = "location",
): Promise<ImageSummary> {
  hideCredentials(source, operation);
  const digest = isUrl(source.location) ? parseDigest(source.checksum ?? "") : undefined;
  const cached = digest && (await asInputError(field, cachedImage(source, digest)));
  return cached ?? asInputError(field, peek(source, operation));
}
