/** The `task` method, in which Glance makes the image too, some time after it is asked to. */
import { redactUrl } from "../../images";
import { NONCE_LABEL } from "../../lifecycle/marks";
import { done, failed, type Progress, waitFor } from "../../lifecycle/wait";
import { hasStatus } from "../../openstack";
import type { Image, Task } from "../api";
import { findMarked } from "../read";
import type { NewImage } from "./new-image";
import type { Formats } from "./formats";
import { tasksForbidden } from "./method";
import { hasData, taskProgress } from "../status";
import { refusalToFetch } from "../errors";

/** How far back to look for the task of a request whose reply was lost, or of a run that crashed. */
const MAX_RECENT_TASKS = 50;

async function earlierTask(
  { glance, context, inputs }: NewImage,
  statuses: string[],
): Promise<Task | undefined> {
  for (const { id } of (await glance.recentTasks(MAX_RECENT_TASKS)).filter(({ status }) =>
    statuses.includes(status),
  )) {
    const task = await glance.task(id);
    const isOurs = task?.input?.image_properties?.[NONCE_LABEL] === context.mark.nonce;
    if (isOurs && task.input?.import_from === inputs.location) return task;
  }
  return undefined;
}

async function startTask(target: NewImage, formats: Formats): Promise<Task> {
  const { glance, context, inputs } = target;
  // Without an owner the image would belong to no project.
  const fields = { owner: context.session.projectId, ...target.createRequest(formats) };
  const format = inputs.importFromFormat ?? formats.disk;
  const input = { import_from: inputs.location, import_from_format: format, image_properties: fields };
  return glance.startTask(input).catch((error: unknown) => {
    if (hasStatus(error, 400)) throw refusalToFetch(inputs.location, error);
    throw hasStatus(error, 403) ? tasksForbidden(error) : error;
  });
}

/** Waits until the task succeeds, or until `isEnough` says so. */
async function follow(
  { glance, context, inputs }: NewImage,
  started: Task,
  isEnough?: () => Promise<boolean>,
): Promise<Task> {
  let last = started;
  const poll = async (): Promise<Progress> => {
    const task = await glance.task(started.id);
    const progress = taskProgress(task, last);
    last = task ?? last;
    if (progress.state === "failed")
      return failed(`Glance could not import ${redactUrl(inputs.location)}. ${progress.reason}`);
    return last.status === "processing" && (await isEnough?.()) ? done() : progress;
  };
  await waitFor(poll, (progress) => progress, context);
  return last;
}

export async function importByTask(target: NewImage, formats: Formats): Promise<Image> {
  const { context, glance } = target;
  let task: Task | undefined;
  let mayHaveStarted = context.resumed;
  const id = await context.createOnce(async () => {
    if (mayHaveStarted) task = await earlierTask(target, ["pending", "processing"]);
    mayHaveStarted = true;
    task ??= await startTask(target, formats);
    context.record({ taskId: task.id });
    let made: string | undefined;
    task = await follow(target, task, async () => {
      made = (await findMarked(context, context)).find(({ nonce }) => nonce === context.mark.nonce)?.id;
      return made !== undefined;
    });
    made ??= task.result?.image_id;
    if (made === undefined) throw new Error(`The import task ${task.id} succeeded, but names no image.`);
    return made;
  });

  task ??= await earlierTask(target, ["pending", "processing", "success"]);
  context.record({ taskId: task?.id });
  if (task && task.status !== "success") await follow(target, task);
  const image = await glance.existingImage(id);
  if (hasData(image)) return image;
  if (task) throw new Error(`The import task ${task.id} succeeded, but its image is ${image.status}.`);
  // A crashed run left this one, and no task is filling it.
  await target.discard(image);
  return importByTask(target, formats);
}
