/** `restoreSnapshotId`: the snapshot is restored once, and from then on its content stands in for the program's. */
import { isDeepStrictEqual } from "node:util";
import type { Change, RecordingContext } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Session } from "../openstack";
import { idleStack, runAction } from "./actions";
import type { StackApi, StoredContent } from "./api";
import { digestsOf } from "./content/files";
import { updateTo } from "./content/body";
import type { Inputs, Outputs } from "./fields";

type Context = RecordingContext<Session, Outputs>;

export function snapshotToRestore({
  existing,
  inputs,
  changed,
}: Change<Inputs, Outputs>): string | undefined {
  const isDone = existing.outputs.__restored?.snapshotId === inputs.restoreSnapshotId;
  return changed.has("restoreSnapshotId") && !isDone ? inputs.restoreSnapshotId : undefined;
}

export async function snapshotContent(api: StackApi, id: string): Promise<StoredContent> {
  const snapshot = await api.snapshot(id);
  if (snapshot?.status === "COMPLETE" && snapshot.data) return snapshot.data;
  const problem = snapshot ? `this snapshot is ${snapshot.status}` : "the stack has no snapshot with this id";
  throw new InputError("restoreSnapshotId", `${problem}. Give the id of a complete snapshot, or remove it.`);
}

/** The update that undoes a change made since the restore, if there was one. */
export async function updateToSnapshot(api: StackApi, restored: Outputs["__restored"]) {
  if (!restored?.digests) return undefined;
  const stored = await api.content();
  const digests = digestsOf(stored);
  if (isDeepStrictEqual(digests, restored.digests)) return undefined;
  const snapshot = await snapshotContent(api, restored.snapshotId);
  // A restore rewrites the template, to make each volume from its backup. The snapshot's would replace them.
  const keepsTemplate = digests.template === restored.digests.template;
  return updateTo(keepsTemplate ? { ...stored, environment: snapshot.environment } : snapshot);
}

/** Later reads compare the stack with these, since a restored stack differs from its snapshot. */
export async function recordDigests(context: Context, api: StackApi, snapshotId: string) {
  const restored = { snapshotId, digests: digestsOf(await api.content()) };
  context.record({ __restored: restored });
  return restored;
}

export async function restore(context: Context, api: StackApi, snapshotId: string, rollsBack: boolean) {
  await runAction(api, "RESTORE", context, () => api.restore(snapshotId), rollsBack);
  // At once: whatever fails from here on, a second restore would undo the work done since this one.
  context.record({ __restored: { snapshotId } });
  await idleStack(api, context);
  return recordDigests(context, api, snapshotId);
}
