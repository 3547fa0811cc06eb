/** What each of Glance's states means. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Image, Task } from "./api";

/**
 * Glance puts an image back in `queued` when its import fails, so a status alone proves nothing. And until an
 * import has finished with an active image, it can overwrite what we set.
 * @param previous The image at the poll before.
 */
export function importProgress(image: Image, tasks: Task[], previous?: Image): Progress {
  const importTask = image.os_glance_import_task;
  if (image.status === "active" && importTask === undefined) return done();
  const [failure] = tasks.filter(({ status }) => status === "failure");
  if (failure) return failed(failure.message || "its task failed and gave no reason");
  if (image.status === "killed") return failed("its status is killed");
  const stores = image.os_glance_failed_import;
  if (importTask === undefined) {
    if (stores) return failed(`it did not reach the store ${stores}`);
    // Before Wallaby, Glance names no store after a failed download and shows no tasks.
    const hasBegun = hasMetImport(image) || previous?.status === "importing";
    if ((image.status === "queued" && hasBegun) || previous?.os_glance_import_task !== undefined)
      return failed(
        "the import stopped, and Glance gives no reason. Check that the cloud can reach the source",
      );
  }
  return pending(`Glance is importing it (${image.status})`);
}

/** Whether the image's tasks may know of a failure that the image does not show. */
export function mayHaveFailed(image: Image): boolean {
  if (image.status === "active") return false;
  return image.status !== "importing" || image.os_glance_import_task === undefined;
}

export function taskProgress(task: Task | undefined, last: Task): Progress {
  if (!task) return failed(`The import task ${last.id} has vanished. Its last status was ${last.status}.`);
  if (task.status === "success") return done();
  if (task.status !== "failure") return pending(`import task ${task.id} is ${task.status}`);
  return failed(`The import task ${task.id} ended in failure: ${task.message || "Glance gave no reason"}`);
}

export function isImporting(image: Image): boolean {
  return image.status === "importing" || image.os_glance_import_task !== undefined;
}

/** An import sets this property as it begins, perhaps to nothing, and leaves it. */
export const hasMetImport = (image: Image): boolean => image.os_glance_failed_import !== undefined;

export const storesOf = (image: Image): string[] => image.stores?.split(",") ?? [];

/** The image stays active while it is copied, whatever comes of that. */
export function copyProgress(image: Image, wanted: string[]): Progress {
  const missing = wanted.filter((store) => !storesOf(image).includes(store)).join(", ");
  if (image.os_glance_import_task !== undefined) return pending("Glance is copying it");
  if (!missing) return done();
  const hasFailed = image.os_glance_failed_import?.split(",").some((store) => wanted.includes(store));
  return hasFailed
    ? failed(`Glance could not copy the image to ${missing}`)
    : pending(`Glance is copying it to ${missing}`);
}

export const hasData = ({ status }: Image): boolean => status === "active" || status === "deactivated";

/** An image that has had no data, and no failed attempt at it. */
export function isBlank(image: Image): boolean {
  return image.status === "queued" && !isImporting(image) && !hasMetImport(image);
}

/** For an image whose create did not get as far as verified data. One with a fixed id cannot be made again. */
export function unverified(image: Image, hasFixedId: boolean): Unhealthy {
  const reason = hasData(image) ? "its data was never verified" : `its status is ${image.status}`;
  return { reason, repair: hasFixedId ? "update" : "replace" };
}
