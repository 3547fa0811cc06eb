/** A snapshot of a Heat stack. */
import pLimit from "p-limit";
import { z } from "zod";
import type { Context, CreateContext, Existing } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { type Definition, defineProvider } from "../../lifecycle/old-definition";
import { waitFor } from "../../lifecycle/wait";
import { cloudCredentials, hasStatus, type Session, theOnly } from "../../openstack";
import { settle, settled } from "../actions";
import { findStack, listStacks, type Snapshot, StackApi } from "../api";
import { comparePlacement, connector, type Placement, placementFields, placementShape } from "../connector";
import { ABANDONED, creationProgress, deletionProgress, obstacleIn, snapshotTrouble } from "./status";

interface Inputs extends Placement {
  name?: string;
  /** Absent only for `get`. */
  stack?: string;
}

interface Outputs {
  name: string;
  status: string;
  stackId: string;
  stackName: string;
}

async function stackApi(session: Session, reference: string): Promise<StackApi | undefined> {
  const stack = await findStack(session, reference, "stack");
  return stack && new StackApi(session, stack.stack_name, stack.id);
}

/** Heat finds a snapshot only through its stack, so without one every stack of the project is asked. */
async function search(session: Session, reference: string, stack: string | undefined) {
  const stacks =
    stack === undefined ? await listStacks(session, {}) : [await findStack(session, stack, "stack")];
  const found: { api: StackApi; id: string }[] = [];
  for (const { stack_name: name, id } of stacks.filter((one) => one !== undefined)) {
    const api = new StackApi(session, name, id);
    const snapshots = await api.snapshots();
    if (snapshots.some((one) => one.id === reference)) return { api, id: reference };
    found.push(...snapshots.filter((one) => one.name === reference).map((one) => ({ api, id: one.id })));
  }
  return theOnly(found, "snapshot", reference, "import");
}

async function apiOf(session: Session, { id, inputs, outputs }: Existing<Inputs, Outputs>) {
  const { stackName, stackId } = outputs;
  if (stackName !== undefined && stackId !== undefined) return new StackApi(session, stackName, stackId);
  return (await search(session, id, inputs.stack))?.api;
}

function outputsOf(api: StackApi, { name, status }: Snapshot): Outputs {
  return { name: name ?? "", status, stackId: api.id, stackName: api.name };
}

/** Of two snapshots asked for at once, Heat abandons one, which then stays IN_PROGRESS and cannot be deleted. */
const turns = new Map<string, pLimit.Limit>();

function inTurn<T>({ id }: StackApi, work: () => Promise<T>): Promise<T> {
  const turn = turns.get(id) ?? pLimit(1);
  turns.set(id, turn);
  return turn(work);
}

async function take(context: CreateContext<Session, Outputs>, api: StackApi): Promise<string> {
  for (;;) {
    const obstacle = obstacleIn((await settled(api, context)).stack_status);
    if (obstacle) throw new InputError("stack", obstacle);
    // A snapshot takes no label. Ours is the one with its name that was not there before.
    const namesakes = (await api.snapshots()).filter(({ name }) => name === context.name);
    if (context.notes.stack !== `${api.name}/${api.id}` || context.notes.name !== context.name) {
      await context.note("before", namesakes.map(({ id }) => id).join(" "));
      await context.note("name", context.name);
      await context.note("stack", `${api.name}/${api.id}`);
    }
    try {
      return (await api.takeSnapshot(context.name)).id;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}

async function inspect(api: StackApi, id: string): Promise<Snapshot | undefined> {
  const isBeingTaken = (one?: Snapshot) => one?.status === "IN_PROGRESS" && one.action === "CREATE";
  const snapshot = await api.snapshot(id);
  if (!isBeingTaken(snapshot) || (await api.show())?.stack_status.startsWith("SNAPSHOT")) return snapshot;
  const again = await api.snapshot(id);
  return again && isBeingTaken(again) ? { ...again, ...ABANDONED } : again;
}

async function whenTaken(context: Context<Session>, api: StackApi, id: string): Promise<Outputs> {
  const snapshot = await waitFor(() => inspect(api, id), creationProgress, context);
  if (!snapshot) throw new Error("The snapshot was deleted while it was being taken.");
  return outputsOf(api, snapshot);
}

const noSuchStack = ({ location }: Session) => `${location.label} has no stack with this id or name.`;

const definition: Definition<Inputs, Outputs, Session> = {
  noun: "snapshot",
  schema: z.strictObject({
    ...placementShape,
    name: z.string().min(1).max(255).optional(),
    stack: z.string({ error: "must be a HeatRemoteStack, or a stack's id or name." }).min(1),
  }),
  fields: { ...placementFields, name: "replace", stack: "replace" },
  connector,
  timeoutMinutes: () => 60,
  credentials: cloudCredentials,
  derived: { stackId: ["stack"], stackName: ["stack"] },

  async validate(context, { stack }) {
    if (stack === undefined || (await stackApi(context.session, stack))) return;
    context.warn(`stack: ${noSuchStack(context.session)} The snapshot will fail unless it is made first.`);
  },

  compare({ inputs: olds, outputs }, inputs, changes) {
    comparePlacement(olds, inputs, changes);
    const isRespelled = inputs.stack === outputs.stackId || inputs.stack === outputs.stackName;
    if (changes.get("stack") && isRespelled) changes.set("stack", "state");
  },

  losses: ({ name }) => [`the data saved in ${name}`],

  async find({ session }, { notes, mark }) {
    const [stackName, stackId] = notes.stack?.split("/") ?? [];
    if (stackName === undefined || stackId === undefined) return [];
    const snapshots = await new StackApi(session, stackName, stackId).snapshots();
    const own = snapshots.filter(({ id, name }) => name === notes.name && !notes.before?.includes(id));
    return own.slice(0, 1).map(({ id }) => ({ id, nonce: mark.nonce }));
  },

  lookup: async ({ session }, reference, { stack }) => (await search(session, reference, stack))?.id,

  async create(context, { stack }) {
    const api = stack === undefined ? undefined : await stackApi(context.session, stack);
    if (!api) throw new InputError("stack", `${noSuchStack(context.session)} Check it, and the region.`);
    return inTurn(api, async () => {
      context.record({ stackId: api.id, stackName: api.name });
      return whenTaken(context, api, await context.createOnce(() => take(context, api)));
    });
  },

  async read({ session }, existing) {
    const api = await apiOf(session, existing);
    const snapshot = api && (await inspect(api, existing.id));
    if (!api || !snapshot) return undefined;
    const observed = { name: snapshot.name ?? undefined };
    return { outputs: outputsOf(api, snapshot), observed, unhealthy: snapshotTrouble(snapshot) };
  },

  /** Nothing changes in place, so this only finishes a wait that was cut short. */
  async update(context, { existing }) {
    const api = await apiOf(context.session, existing);
    if (!api) throw new Error("The snapshot has been deleted. Run `pulumi refresh` to drop it from state.");
    return whenTaken(context, api, existing.id);
  },

  async delete(context, existing) {
    const api = await apiOf(context.session, existing);
    if (!api) return;
    await inTurn(api, async () => {
      // Heat deletes no snapshot that is being taken, and a restore that is running may be using this one.
      if (!(await settle(api, context))) return;
      const look = () => inspect(api, existing.id);
      const snapshot = await waitFor(look, deletionProgress("before"), context);
      if (!snapshot) return;
      if (snapshot.status === ABANDONED.status) {
        return context.warn(`The snapshot ${snapshot.id} stays in Heat: ${ABANDONED.status_reason}`);
      }
      await api.deleteSnapshot(existing.id);
      await waitFor(look, deletionProgress("after"), context);
    });
  },
};

export const provider = defineProvider(definition);
