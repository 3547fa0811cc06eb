/** Gets an image's data into Glance by the method that was asked for, or the best one there is. */
import { redactUrl } from "../images";
import type { CreateContext } from "../lifecycle/definition";
import { hasStatus, type Session } from "../openstack";
import type { Image } from "./api";
import { Draft, isBlank, isImporting } from "./draft";
import { type Formats, settleFormats } from "./formats";
import { verifyFetched } from "./held";
import type { Outputs, Sourced } from "./schema";
import { isFetchedByGlance, suitsWebDownload } from "./method";
import { ImportFailure, refusalToFetch } from "./refusals";
import { sendFromHere } from "./send";
import { importByTask } from "./task";
import { survey } from "./validate";

async function webDownload(draft: Draft, formats: Formats): Promise<Image> {
  const { location, method } = draft.inputs;
  let image = await draft.open(formats);
  try {
    if (!isImporting(image) && image.status !== "active") {
      if (!isBlank(image)) image = await draft.reopen(image, formats);
      await draft.startImport(image.id, { name: "web-download", uri: location }).catch((error: unknown) => {
        throw hasStatus(error, 400, 403, 404) ? refusalToFetch(location, error) : error;
      });
    }
    return await draft.imported(image.id, redactUrl(location));
  } catch (error) {
    if (error instanceof ImportFailure && method === "auto") await draft.discard(image);
    throw error;
  }
}

/** Returns an active image whose data has been verified. */
export async function fillImage(context: CreateContext<Session, Outputs>, inputs: Sourced): Promise<Image> {
  const draft = new Draft(context, inputs);
  const { method } = inputs;
  const [{ glimpse, digest }, offered] = await Promise.all([
    survey(inputs, context),
    method === "auto" ? draft.glance.importMethods() : [],
  ]);
  const mayHandOver =
    !context.isSecret(inputs.location) && suitsWebDownload(inputs, glimpse, digest, offered);
  if (isFetchedByGlance(method) || mayHandOver) {
    const formats = settleFormats(inputs, glimpse.format);
    context.record({ importMethod: method === "task" ? method : "web-download", __sentFormat: formats.disk });
    try {
      const image = await (method === "task" ? importByTask : webDownload)(draft, formats);
      await verifyFetched(draft, image, { diskFormat: formats.disk, digest, sizeBytes: glimpse.sizeBytes });
      return image;
    } catch (error) {
      if (!(error instanceof ImportFailure)) throw error;
      const problem = error.message.replace(/\.$/, "");
      if (method !== "auto")
        throw new Error(`${problem}. With method: "auto" the data goes through this machine instead.`);
      context.warn(`${problem}. Sending it through this machine instead.`);
    }
  }
  return sendFromHere(draft, digest, offered);
}
