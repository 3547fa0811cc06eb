/** Cinder's volumes, as servers and containers need them. */
import type { Context } from "../lifecycle/definition";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus } from "./errors";
import { path } from "./service";
import type { Session } from "./session";

export interface Volume {
  id: string;
  name?: string | null;
  status: string;
  /** In GiB. */
  size: number;
  bootable?: "true" | "false";
  multiattach?: boolean;
  metadata?: Record<string, string>;
  attachments: { server_id?: string | null; device?: string | null }[];
}

export async function findVolume(session: Session, id: string): Promise<Volume | undefined> {
  return (await session.service("volume").find<{ volume: Volume }>(path`/volumes/${id}`))?.volume;
}

/** The statuses that end by themselves. Cinder refuses to delete a volume in any of them. */
const BUSY_STATUSES = [
  "attaching",
  "backing-up",
  "creating",
  "deleting",
  "detaching",
  "downloading",
  "extending",
  "restoring-backup",
  "retyping",
  "uploading",
];

/** The volume once Cinder is doing nothing to it, or `undefined` if it has gone. */
function waitUntilIdle(context: Context<Session>, id: string): Promise<Volume | undefined> {
  return waitFor(
    () => findVolume(context.session, id),
    (volume) =>
      volume && BUSY_STATUSES.includes(volume.status)
        ? pending(`the volume ${id} is ${volume.status}`)
        : done(),
    context,
  );
}

/** Waits until the volume has gone. If Cinder keeps it, returns a message that says why. */
export async function deleteVolume(context: Context<Session>, id: string): Promise<string | undefined> {
  if (!(await waitUntilIdle(context, id))) return undefined;
  let refusal = "";
  try {
    await context.session.service("volume").delete(path`/volumes/${id}`);
  } catch (error) {
    // A repeat of a call whose reply was lost is refused too, since the volume is being deleted.
    if (!hasStatus(error, 400)) throw error;
    refusal = ` ${error.message}`;
  }
  const left = await waitUntilIdle(context, id);
  return left && `Cinder did not delete the volume ${id}, which is ${left.status}.${refusal}`;
}
