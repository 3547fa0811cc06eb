import type { Context, Existing } from "../lifecycle/definition";
import { waitFor } from "../lifecycle/wait";
import { hasStatus, type Session } from "../openstack";
import { runAction } from "./actions";
import { abandonRefused } from "./check";
import type { Inputs, Outputs } from "./fields";
import { apiOf } from "./read";
import { deletionProgress, isBeingDeleted } from "./status";

/** Heat cancels whatever is running, so a stack that is stuck can still be deleted. */
export async function deleteStack(
  context: Context<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<void> {
  const api = await apiOf(context.session, existing);
  if (!api) return;
  const abandon = () =>
    api.abandon().catch((error) => {
      throw hasStatus(error, 400, 403) ? abandonRefused(error.detail) : error;
    });
  // Heat can answer 400 while it finishes the delete that an interrupted run began.
  const remove = () =>
    api.delete().catch(async (error) => {
      if (!hasStatus(error, 400)) throw error;
      const stack = await api.show();
      if (stack && !isBeingDeleted(stack)) throw error;
      return false;
    });
  await runAction(api, "DELETE", context, existing.inputs.onDelete === "abandon" ? abandon : remove);
  await waitFor(() => api.show(), deletionProgress, context);
}
