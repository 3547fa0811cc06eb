/** The `web-download` method, in which Glance fetches the URL into an image that we have made. */
import { redactUrl } from "../../images";
import { hasStatus } from "../../openstack";
import type { Image } from "../api";
import { ImportFailure, refusalToFetch } from "../errors";
import { isBlank, isImporting } from "../status";
import type { Formats } from "./formats";
import type { NewImage } from "./new-image";

export async function webDownload(target: NewImage, formats: Formats): Promise<Image> {
  const { location, method } = target.inputs;
  let image = await target.open(formats);
  try {
    if (!isImporting(image) && image.status !== "active") {
      if (!isBlank(image)) image = await target.reopen(image, formats);
      await target.startImport(image.id, { name: "web-download", uri: location }).catch((error: unknown) => {
        throw hasStatus(error, 400, 403, 404) ? refusalToFetch(location, error) : error;
      });
    }
    return await target.imported(image.id, redactUrl(location));
  } catch (error) {
    if (error instanceof ImportFailure && method === "auto") await target.discard(image);
    throw error;
  }
}
