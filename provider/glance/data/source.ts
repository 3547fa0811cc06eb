/** Reads the start of an image's source and its checksum file, and refuses inputs that disagree with them. */
import { asInputError, type ImageSummary, peekImage } from "../../images";
import type { Digest } from "../../images/checksum";
import { UnreachableError } from "../../images/http";
import { hideCredentials } from "../../images/source";
import { expectedDigest } from "../../images/verify";
import { InputError, messageOf } from "../../lifecycle/errors";
import type { Operation } from "../../lifecycle/operation";
import type { Inputs, InputsWithLocation } from "../fields";
import { chooseFormats, sourceOf } from "./formats";
import { checkMethod, isFetchedByGlance } from "./method";

export function withLocation<T extends Inputs>(inputs: T): T & InputsWithLocation {
  const { location } = inputs;
  if (location !== undefined) return { ...inputs, location };
  throw new InputError("location", "is required. Give the image's URL or the path of a local file.");
}

/** Only the cloud may be able to reach a URL that Glance is told to fetch. */
async function summaryOf(inputs: InputsWithLocation, operation: Operation): Promise<ImageSummary> {
  try {
    return await peekImage(sourceOf(inputs), operation);
  } catch (error) {
    if (!(error instanceof Error && error.cause instanceof UnreachableError)) throw error;
    if (!isFetchedByGlance(inputs.method) || (inputs.diskFormat ?? inputs.importFromFormat) === undefined) {
      const advice = 'If only the cloud can reach it, set method: "web-download" and diskFormat.';
      throw new InputError("location", `${messageOf(error.cause)} ${advice}`);
    }
    operation.warn(`${messageOf(error.cause)} Leaving it to Glance, with the format as declared.`);
    return {};
  }
}

export async function examineSource(
  inputs: InputsWithLocation,
  operation: Operation,
): Promise<{ summary: ImageSummary; digest?: Digest }> {
  checkMethod(inputs);
  if (isFetchedByGlance(inputs.method) && operation.isSecret(inputs.location)) {
    operation.warn(
      `location is secret, and with method "${inputs.method}" Glance keeps it in a task that others in the ` +
        "project can read. Leave method out to send the data through this machine instead.",
    );
  }
  hideCredentials(inputs, operation);
  const expected = asInputError("checksum", expectedDigest(inputs, operation));
  // A source that is missing is the better explanation when both fail.
  expected.catch(() => undefined);
  const summary = await summaryOf(inputs, operation);
  checkMethod(inputs, summary);
  chooseFormats(inputs, summary.format);
  return { summary, digest: await expected };
}
