import type { CreateContext } from "../lifecycle/definition";
import type { Session } from "../openstack";
import type { Image } from "./api";
import { chooseFormats } from "./data/formats";
import { isFetchedByGlance, suitsWebDownload } from "./data/method";
import { NewImage } from "./data/new-image";
import { examineSource, withLocation } from "./data/source";
import { importByTask } from "./data/task";
import { uploadFromHere } from "./data/upload";
import { verifyFetched } from "./data/verify";
import { webDownload } from "./data/web-download";
import { ImportFailure } from "./errors";
import type { Inputs, InputsWithLocation, Outputs } from "./fields";
import { outputsOf } from "./read";
import { applyUpdate } from "./update";

export const autoName = (logicalName: string, suffix: string): string =>
  `${logicalName.slice(0, 240)}-${suffix}`;

/** Returns an active image whose data has been verified. It takes the method asked for, or the best one there is. */
async function fillImage(
  context: CreateContext<Session, Outputs>,
  inputs: InputsWithLocation,
): Promise<Image> {
  const target = new NewImage(context, inputs);
  const { method } = inputs;
  const [{ summary, digest }, offered] = await Promise.all([
    examineSource(inputs, context),
    method === "auto" ? target.glance.importMethods() : [],
  ]);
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
      const problem = error.message.replace(/\.$/, "");
      if (method !== "auto")
        throw new Error(`${problem}. With method: "auto" the data goes through this machine instead.`);
      context.warn(`${problem}. Sending it through this machine instead.`);
    }
  }
  return uploadFromHere(target, digest, offered);
}

export async function create(context: CreateContext<Session, Outputs>, inputs: Inputs): Promise<Outputs> {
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
  return outputsOf(await applyUpdate(context, protect, image), known);
}
