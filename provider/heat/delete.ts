import type { Context, Existing } from "../lifecycle/definition";
import { waitFor } from "../lifecycle/wait";
import { hasStatus, type Session } from "../openstack";
import { runAction } from "./actions";
import { abandonRefused } from "./check";
import type { Inputs, Outputs } from "./fields";
import { apiOf } from "./read";
import { deletionProgress } from "./status";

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
  await runAction(
    api,
    "DELETE",
    context,
    existing.inputs.onDelete === "abandon" ? abandon : () => api.delete(),
  );
  await waitFor(() => api.show(), deletionProgress, context);
}
