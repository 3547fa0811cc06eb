import type { Context, DeleteContext, Existing } from "../lifecycle/definition";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus, type Session } from "../openstack";
import { reallocate } from "../openstack/floating-ip";
import { hasFailedCreate } from "./actions";
import { type Container, Zun } from "./api";
import type { Inputs, Outputs } from "./fields";
import { nextContainerOf, removeFloatingIp } from "./floating-ip";
import { volumeNonceOf } from "./read";
import { ownRegistryName, removeRegistry } from "./registry";
import { isWrongState, stop, unpause } from "./run-state";
import { byForce, deletionProgress, describe, stuckInCreating } from "./status";
import { removeVolumes, volumesMarked } from "./volumes";

const DELETABLE = ["Running", "Created", "Error", "Stopped", "Deleted", "Dead"];

/** Asks Zun to delete it, if its state allows. Returns whether the deletion is under way. */
async function requestDeletion(zun: Zun, container: Container, context: Context<Session>): Promise<boolean> {
  const { uuid, status, task_state: task } = container;
  if (status === "Deleting") return true;
  // Zun starts a container that it has just created, and would not stop it first if asked to delete it now.
  if (task && ["Creating", "Created"].includes(status)) return false;
  if (status === "Paused") {
    await unpause(zun, container, context);
    return false;
  }
  const hasFailed = await hasFailedCreate(zun, container);
  // One with no action on record never reached a host, and stays in Creating for good.
  const isStuck = status === "Creating" ? (await zun.actions(uuid)).length === 0 : status !== "Rebuilding";
  if (!DELETABLE.includes(status) && !isStuck && !hasFailed) return false;
  try {
    await zun.delete(uuid, DELETABLE.includes(status) ? "stop" : "force");
    return true;
  } catch (error) {
    if (isWrongState(error)) return false;
    if (!hasStatus(error, 403) || DELETABLE.includes(status)) throw error;
    if (hasFailed) throw new Error(stuckInCreating(uuid));
    if (status === "Restarting") await stop(zun, uuid, context);
    if (status !== "Unknown") return false;
    throw new Error(
      `The container ${uuid} is ${describe(container)}. Have its host brought back, or ${byForce(uuid)}.`,
    );
  }
}

/** Returns the container as it was before, if it was still there. */
async function deleteAndWait(context: Context<Session>, zun: Zun, id: string) {
  let first: Container | undefined;
  const attempt = async () => {
    const container = await zun.find(id);
    first ??= container;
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
  if (!container) return first;
  // A listing shows Zun's record alone. Reading the container has Zun ask Docker for what it is removing.
  const poll = async () => (await zun.list(container.name)).find(({ uuid }) => uuid === id) ?? zun.find(id);
  await waitFor(poll, deletionProgress(container), context, (seen) => seen && zun.whileBusy(seen));
  return first;
}

export async function deleteContainer(
  context: DeleteContext<Session>,
  { id, outputs }: Existing<Inputs, Outputs>,
): Promise<void> {
  const { session, replacementOwner } = context;
  const zun = await Zun.of(session);
  const container = await deleteAndWait(context, zun, id);

  if (replacementOwner) await reallocate(session, id, nextContainerOf(replacementOwner));
  else await removeFloatingIp(context, id, outputs);
  const registry = outputs.__registryName ?? (container && ownRegistryName(container));
  if (registry) await removeRegistry(context, zun, registry);
  const nonce = outputs.__volumeNonce ?? (container && volumeNonceOf(container));
  if (nonce) await removeVolumes(context, await volumesMarked(session, nonce), id);
}
