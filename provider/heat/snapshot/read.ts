import type { Context, Existing } from "../../lifecycle/definition";
import type { Operation } from "../../lifecycle/operation";
import { done, pending, waitFor } from "../../lifecycle/wait";
import { fromResponse, onlyMatch, type Session } from "../../openstack";
import { findStack, listStacks, type Snapshot, StackApi } from "../api";
import { fields, type Inputs, type Outputs } from "./fields";
import { ABANDONED, creationProgress, isBeingTaken, unhealthyOf } from "./status";

/** Heat finds a snapshot only through its stack. `get` may name none, and then every stack is asked. */
async function findSnapshot(session: Session, reference: string, stack: string | undefined) {
  const stacks =
    stack === undefined
      ? (await listStacks(session, {})).map(({ stack_name, id }) => new StackApi(session, stack_name, id))
      : [await findStack(session, stack, "stack")];
  const named: { api: StackApi; id: string }[] = [];
  for (const api of stacks.filter((one) => one !== undefined)) {
    const snapshots = await api.snapshots();
    if (snapshots.some(({ id }) => id === reference)) return { api, id: reference };
    named.push(...snapshots.filter(({ name }) => name === reference).map(({ id }) => ({ api, id })));
  }
  return onlyMatch(named, "snapshot", reference, "import");
}

export async function findId({ session }: Context<Session>, reference: string, { stack }: Partial<Inputs>) {
  return (await findSnapshot(session, reference, stack))?.id;
}

export async function apiOf(session: Session, { id, inputs, outputs }: Existing<Inputs, Outputs>) {
  const { stackName, stackId } = outputs;
  if (stackName !== undefined && stackId !== undefined) return new StackApi(session, stackName, stackId);
  return (await findSnapshot(session, id, inputs.stack))?.api;
}

/** Before Heat 26, a snapshot starts after the reply, and takes a moment between one resource and the next. */
const GRACE_MS = 10_000;

async function isWorkedOn(api: StackApi, { action }: Snapshot): Promise<boolean> {
  const status = (await api.show())?.stack_status ?? "";
  if (action) return status.startsWith("SNAPSHOT");
  if (status === "SNAPSHOT_IN_PROGRESS") return true;
  // Those releases go on with it under an update, which only takes over the stack's status.
  return (
    status !== "" && (await api.resources()).some((one) => one.resource_status === "SNAPSHOT_IN_PROGRESS")
  );
}

/** One that is in progress when Heat has stopped working on it is `ABANDONED`. */
export async function showSnapshot(api: StackApi, id: string, operation: Operation) {
  const graceEnd = performance.now() + GRACE_MS;
  async function poll(): Promise<Snapshot | undefined> {
    const snapshot = await api.snapshot(id);
    if (!snapshot || !isBeingTaken(snapshot) || (await isWorkedOn(api, snapshot))) return snapshot;
    const again = await api.snapshot(id);
    return again && isBeingTaken(again) ? { ...again, ...ABANDONED } : again;
  }
  const mayGoOn = (snapshot?: Snapshot) =>
    snapshot?.status === ABANDONED.status && !snapshot.action && performance.now() < graceEnd;
  return waitFor(
    poll,
    (snapshot) => (mayGoOn(snapshot) ? pending("taking the snapshot") : done()),
    operation,
  );
}

function outputsOf(api: StackApi, { name, status }: Snapshot): Outputs {
  return { name: name ?? "", status, stackId: api.id, stackName: api.name };
}

export async function waitUntilComplete(context: Context<Session>, api: StackApi, id: string) {
  const snapshot = await waitFor(() => showSnapshot(api, id, context), creationProgress, context);
  if (!snapshot) throw new Error("The snapshot was deleted while it was being taken.");
  return outputsOf(api, snapshot);
}

export async function read(context: Context<Session>, existing: Existing<Inputs, Outputs>) {
  const api = await apiOf(context.session, existing);
  const snapshot = api && (await showSnapshot(api, existing.id, context));
  if (!api || !snapshot) return undefined;
  const observed = fromResponse(fields, snapshot, existing.inputs);
  return { outputs: outputsOf(api, snapshot), observed, unhealthy: unhealthyOf(snapshot) };
}
