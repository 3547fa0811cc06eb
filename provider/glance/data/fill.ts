/** Brings an image's data in. */
import { isUrl } from "../../images";
import { formatDigest } from "../../images/checksum";
import type { Image } from "../api";
import { ConvertedError, ImportFailure } from "../errors";
import { chooseFormats } from "./formats";
import { isFetchedByGlance, suitsWebDownload } from "./method";
import type { NewImage } from "./new-image";
import { examineSource } from "./source";
import { importByTask } from "./task";
import { uploadFromHere } from "./upload";
import { verifyFetched } from "./verify";
import { webDownload } from "./web-download";

/** Returns an active image whose data has been verified. It takes the method asked for, or the best one there is. */
export async function fillImage(target: NewImage): Promise<Image> {
  const { context, inputs } = target;
  const { method } = inputs;
  const [{ summary, digest }, offered] = await Promise.all([
    examineSource(inputs, context),
    method === "auto" ? target.glance.importMethods() : [],
  ]);
  if (digest && isUrl(inputs.checksum ?? "")) context.record({ __listedDigest: formatDigest(digest) });
  let converts = false;
  const letsGlanceFetch =
    !context.isSecret(inputs.location) && suitsWebDownload(inputs, summary, digest, offered);
  if (isFetchedByGlance(method) || letsGlanceFetch) {
    const formats = chooseFormats(inputs, summary.format);
    context.record({ importMethod: method === "task" ? method : "web-download", __sentFormat: formats.disk });
    try {
      const image = await (method === "task" ? importByTask : webDownload)(target, formats);
      await verifyFetched(target, image, { diskFormat: formats.disk, digest, sizeBytes: summary.sizeBytes });
      return image;
    } catch (error) {
      if (!(error instanceof ImportFailure)) throw error;
      converts = error instanceof ConvertedError;
      const problem = error.message.replace(/\.$/, "");
      if (method !== "auto")
        throw new Error(`${problem}. With method: "auto" the data goes through this machine instead.`);
      context.warn(`${problem}. Sending it through this machine instead.`);
    }
  }
  return uploadFromHere(target, digest, offered, converts);
}
