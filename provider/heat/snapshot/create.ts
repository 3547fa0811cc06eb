import type { Context, CreateContext, Marked, Search } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { retry } from "../../lifecycle/retry";
import { hasStatus, type Session, toRequest } from "../../openstack";
import { idleStack } from "../actions";
import { findStack, StackApi } from "../api";
import { noSuchStack } from "./check";
import { fields, type Inputs, type Outputs } from "./fields";
import { withStackLock } from "./lock";
import { waitUntilComplete } from "./read";
import { whyNoSnapshot } from "./status";

/** A snapshot takes no mark. Ours is the one with its name that the journal's notes do not list as there before. */
export async function findMarked({ session }: Context<Session>, { notes, mark }: Search): Promise<Marked[]> {
  const [stackName, stackId] = notes.stack?.split("/") ?? [];
  if (stackName === undefined || stackId === undefined) return [];
  const snapshots = await new StackApi(session, stackName, stackId).snapshots();
  const own = snapshots.find(({ id, name }) => name === notes.name && !notes.before?.includes(id));
  return own ? [{ id: own.id, nonce: mark.nonce }] : [];
}

async function takeSnapshot(context: CreateContext<Session, Outputs>, api: StackApi, inputs: Inputs) {
  const { name, notes } = context;
  const problem = whyNoSnapshot((await idleStack(api, context)).stack_status);
  if (problem) throw new InputError("stack", problem);
  if (notes.stack !== `${api.name}/${api.id}` || notes.name !== name) {
    const before = (await api.snapshots()).filter((snapshot) => snapshot.name === name);
    await context.note("before", before.map(({ id }) => id).join(" "));
    await context.note("name", name);
    await context.note("stack", `${api.name}/${api.id}`);
  }
  return (await api.createSnapshot(toRequest(fields, { ...inputs, name }))).id;
}

export async function create(context: CreateContext<Session, Outputs>, inputs: Inputs): Promise<Outputs> {
  const { session, signal } = context;
  const api = await findStack(session, inputs.stack, "stack");
  if (!api) throw new InputError("stack", `${noSuchStack(session)} Check it, and the region.`);
  // Heat answers 409 if another action has started since the stack was idle.
  const whileBusy = { signal, attempts: Infinity, retryIf: (error: unknown) => hasStatus(error, 409) };
  return withStackLock(api, async () => {
    context.record({ stackId: api.id, stackName: api.name });
    const id = await context.createOnce(() => retry(() => takeSnapshot(context, api, inputs), whileBusy));
    return waitUntilComplete(context, api, id);
  });
}
