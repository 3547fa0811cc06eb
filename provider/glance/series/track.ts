/** `track`: whether the checksum file now lists other data than the image was made from. */
import { asInputError, redactUrl } from "../../images";
import { type Digest, formatDigest } from "../../images/checksum";
import { UnavailableError } from "../../images/http";
import { hideCredentials } from "../../images/source";
import { expectedDigest } from "../../images/verify";
import type { Existing, InputChanges } from "../../lifecycle/definition";
import type { Operation } from "../../lifecycle/operation";
import type { Inputs, Outputs } from "../fields";

export async function compareWithPublished(
  operation: Operation,
  { outputs }: Existing<Inputs, Outputs>,
  inputs: Inputs,
  changes: InputChanges<Inputs>,
): Promise<void> {
  const { track, location, checksum } = inputs;
  const isKnown = !changes.unknown.some(([input]) => input === "track" || input === "checksumSignature");
  if (!track || location === undefined || checksum === undefined || !isKnown || changes.isReplacing()) return;
  const source = { ...inputs, location };
  hideCredentials(source, operation);
  // A mirror that is down must not hold up the rest of the stack.
  const ifUnavailable = (error: unknown): Digest | undefined => {
    if (!(error instanceof UnavailableError)) throw error;
    changes.warn(`${error.message} The image stays as it is, though there may be a newer one.`);
    return undefined;
  };
  const digest = await asInputError("checksum", expectedDigest(source, operation).catch(ifUnavailable));
  const { __listedDigest, md5, hash } = outputs;
  if (!digest || formatDigest(digest) === __listedDigest || [md5, hash].includes(digest.hex)) return;
  // A replacement would be refused, and with it the update that turns protection off.
  if (outputs.protected)
    return changes.warn(
      "There is a new image, but this one is protected. To get it, set protected: false and run `pulumi up` twice.",
    );
  changes.set("checksum", "replace");
  changes.warn(
    __listedDigest === undefined
      ? `Nothing shows that this image is the one that ${redactUrl(checksum)} lists now, so it is made again.`
      : `There is a new image: ${redactUrl(checksum)} now lists ${formatDigest(digest)}.`,
  );
}
