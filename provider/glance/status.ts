/** What each of Glance's states means. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Image, Task } from "./api";

/**
 * Glance puts an image back in `queued` when its import fails, so a status alone proves nothing. And until an
 * import has finished with an active image, it can overwrite what we set.
 */
export function importProgress(image: Image, tasks: Task[]): Progress {
  const importTask = image.os_glance_import_task;
  if (image.status === "active" && importTask === undefined) return done();
  const [failure] = tasks.filter(({ status }) => status === "failure");
  if (failure) return failed(failure.message || "its task failed and gave no reason");
  if (image.status === "killed") return failed("its status is killed");
  const stores = image.os_glance_failed_import;
  if (stores && importTask === undefined) return failed(`it did not reach the store ${stores}`);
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

/** An image that has had no data, and no failed attempt at it. */
export function isBlank(image: Image): boolean {
  return image.status === "queued" && !isImporting(image) && !image.os_glance_failed_import;
}

export function healthOf({ status }: Image, isVerified: boolean): Unhealthy | undefined {
  // An image is deactivated on purpose, and it is not for a stack to undo that.
  const hasData = status === "active" || status === "deactivated";
  if (hasData && isVerified) return undefined;
  return { reason: hasData ? "its data was never verified" : `its status is ${status}`, repair: "replace" };
}
