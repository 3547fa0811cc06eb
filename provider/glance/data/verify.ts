/** Proves that what Glance holds is what was asked for. */
import { createHash } from "node:crypto";
import { meter, redactUrl } from "../../images";
import type { Algorithm, Digest } from "../../images/checksum";
import { ChecksumError } from "../../images/verify";
import { InputError } from "../../lifecycle/errors";
import { retry } from "../../lifecycle/retry";
import { HttpError } from "../../openstack";
import { type Image } from "../api";
import type { NewImage } from "./new-image";
import { ConvertedError, ImportFailure } from "../errors";

export function reportedDigest(image: Image, algorithm: Algorithm): string | undefined {
  if (image.os_hash_algo === algorithm && image.os_hash_value) return image.os_hash_value;
  return (algorithm === "md5" && image.checksum) || undefined;
}

/** Reads the data back for a digest that Glance does not compute. */
export async function storedDigest(
  { glance, context }: NewImage,
  image: Image,
  algorithm: Algorithm,
): Promise<string> {
  const reported = reportedDigest(image, algorithm);
  if (reported) return reported;
  const show = meter(context, "reading back to verify", image.size ?? undefined);
  const readBack = async () => {
    const hash = createHash(algorithm);
    let length = 0;
    for await (const chunk of (await glance.data(image.id)) as AsyncIterable<Buffer>) {
      hash.update(chunk);
      show((length += chunk.length));
    }
    if (length === image.size) return hash.digest("hex");
    throw new Error(`Glance sent back ${length} of the image's ${image.size} bytes, so it is not verified.`);
  };
  // The client has already repeated a request that was refused, but cannot repeat a body that breaks off.
  const retryIf = (error: unknown) => !(error instanceof HttpError);
  return retry(readBack, { signal: context.signal, retryIf });
}

export interface Expectation {
  diskFormat: string;
  digest: Digest | undefined;
  sizeBytes: number | undefined;
}

/** For data that Glance fetched itself. An image that fails is deleted. */
export async function verifyFetched(
  target: NewImage,
  image: Image,
  { diskFormat, digest, sizeBytes }: Expectation,
): Promise<void> {
  const { location, method } = target.inputs;
  const url = redactUrl(location);
  const converted = image.disk_format !== diskFormat;
  const actual = digest && !converted ? await storedDigest(target, image, digest.algorithm) : undefined;
  const hasOtherSize = !converted && sizeBytes !== undefined && image.size !== sizeBytes;
  if (digest ? actual === digest.hex : !hasOtherSize) return;
  await target.discard(image);
  if (converted)
    throw new ConvertedError(
      `Glance converted ${url} to ${image.disk_format}, so its checksum cannot be verified`,
    );
  if (hasOtherSize || !digest)
    throw new ImportFailure(`Glance got ${image.size} of the ${sizeBytes} bytes of ${url}`);
  // The publisher may have made a new build since.
  if (target.context.resumed && method === "auto")
    throw new ImportFailure(`An interrupted run got other data from ${url}`);
  throw new InputError("checksum", new ChecksumError(location, digest, actual).message);
}
