import type { Context, Existing } from "../lifecycle/definition";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus, type Session } from "../openstack";
import { perform } from "./actions";
import { type Container, Zun } from "./api";
import { volumeNonceOf } from "./read";
import type { Inputs, Outputs } from "./fields";
import { deletionProgress, describe } from "./status";
import { removeVolumes, volumesMarked } from "./volumes";

const DELETABLE = ["Running", "Created", "Error", "Stopped", "Deleted", "Dead"];

/** Asks Zun to delete it, if its state allows. Returns whether the deletion is under way. */
async function requestDeletion(zun: Zun, container: Container, context: Context<Session>): Promise<boolean> {
  const { uuid, status, task_state: task } = container;
  if (status === "Deleting") return true;
  // Zun starts a container that it has just created, and would not stop it first if asked to delete it now.
  if (task && ["Creating", "Created"].includes(status)) return false;
  if (status === "Paused") {
    const isDone = (now: Container) => now.status !== "Paused";
    await perform(zun, uuid, { action: "unpause", doing: "unpausing the container", isDone }, context);
    return false;
  }
  // One with no action on record never reached a host, and stays in Creating for good.
  const isStuck = status === "Creating" ? (await zun.actions(uuid)).length === 0 : status !== "Rebuilding";
  if (!DELETABLE.includes(status) && !isStuck) return false;
  try {
    await zun.delete(uuid, DELETABLE.includes(status) ? "stop" : "force");
    return true;
  } catch (error) {
    if (hasStatus(error, 409) && /state/.test(error.detail)) return false;
    if (!hasStatus(error, 403) || DELETABLE.includes(status)) throw error;
    if (status !== "Unknown") return false;
    throw new Error(
      `The container ${uuid} is ${describe(container)}. Have its host brought back, or ${byForce(uuid)}.`,
    );
  }
}

const byForce = (id: string) => `have an administrator run \`openstack appcontainer delete --force ${id}\``;

export async function deleteContainer(
  context: Context<Session>,
  { id, outputs }: Existing<Inputs, Outputs>,
): Promise<void> {
  const zun = await Zun.of(context.session);
  let nonce = outputs.__volumeNonce;
  const attempt = async () => {
    const container = await zun.find(id);
    if (container) nonce ??= volumeNonceOf(container);
    return { container, isUnderWay: !container || (await requestDeletion(zun, container, context)) };
  };
  const { container } = await waitFor(
    attempt,
    ({ container, isUnderWay }) =>
      isUnderWay
        ? done()
        : pending(`it cannot be deleted while ${container?.status}; if that lasts, ${byForce(id)}`),
    context,
  );
  if (container) await waitFor(() => zun.find(id), deletionProgress(container), context);
  if (nonce) await removeVolumes(context, await volumesMarked(context.session, nonce), id);
}
