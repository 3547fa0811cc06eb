import type { Context, Existing } from "../../lifecycle/definition";
import { waitFor } from "../../lifecycle/wait";
import type { Session } from "../../openstack";
import { waitUntilIdle } from "../actions";
import type { Inputs, Outputs } from "./fields";
import { withStackLock } from "./lock";
import { apiOf, showSnapshot } from "./read";
import { ABANDONED, deletionProgress, idleProgress } from "./status";

export async function deleteSnapshot(context: Context<Session>, existing: Existing<Inputs, Outputs>) {
  const api = await apiOf(context.session, existing);
  if (!api) return;
  await withStackLock(api, async () => {
    // Heat deletes no snapshot that is being taken, and a restore that is running may be using this one.
    if (!(await waitUntilIdle(api, context))) return;
    const show = () => showSnapshot(api, existing.id, context);
    const snapshot = await waitFor(show, idleProgress, context);
    if (!snapshot) return;
    if (snapshot.status === ABANDONED.status) {
      return context.warn(`The snapshot ${snapshot.id} stays in Heat: ${ABANDONED.status_reason}`);
    }
    await api.deleteSnapshot(existing.id);
    await waitFor(show, deletionProgress, context);
  });
}
