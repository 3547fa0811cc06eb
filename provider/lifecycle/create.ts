import { dropCreatesOf } from "./abandoned";
import { compare, fieldsWith, replacingFields } from "./compare";
import { type CreateEntry, createEntryOf, resourceInEntry } from "./create-entry";
import type { AnyDefinition, Context, Location } from "./definition";
import { touchesObject, withDefaults } from "./fields";
import { adopt, importReference } from "./import";
import type { JournalEntry } from "./journal";
import { findLeftovers } from "./leftovers";
import { connect } from "./location";
import { type Properties, readRequest, type Request } from "./meta";
import { type Call, runCall } from "./operation";
import { PendingCreate } from "./pending-create";
import type { Run } from "./run";
import { hideSecrets } from "./secrets";
import { encodeFailure, encodeState, existingOf, observe, type State, metaInState } from "./state";
import { AFTER_FAILURE_TIMEOUT_SECONDS, timeoutSeconds } from "./timeouts";

/** What the steps of one create share. */
interface Creating {
  definition: AnyDefinition;
  request: Request;
  call: Call;
  context: Context<unknown>;
  location: Location;
  journal: JournalEntry<CreateEntry>;
  run: Run;
}

/** The journal's entry outlives this call, since the engine saves the result only later. */
async function report({ call, run }: Creating, pending: PendingCreate, state: State): Promise<State> {
  await call.confirmEngineIsAlive().catch(() => {
    throw new Error("Pulumi stopped answering. The next `pulumi up` takes over what this one made.");
  });
  const reported = { ...state, createdAt: await pending.report() };
  run.recordCreate(reported);
  return reported;
}

async function importExisting(creating: Creating): Promise<State | undefined> {
  const { definition, request, context, journal } = creating;
  const reference = await importReference(definition, request, context);
  if (reference === undefined) return undefined;
  // What an interrupted run made under `importIfExists` is ours to finish, not someone else's to adopt.
  const entry = journal.read();
  const leftovers = entry
    ? await findLeftovers(definition, context, { entry, urn: request.meta.urn, inputs: request.inputs })
    : [];
  if (request.meta.orCreate && leftovers.length > 0) return undefined;
  const state = await adopt(definition, request, reference, context);
  // A later replacement would take the object over.
  if (leftovers.includes(state.id)) await journal.drop();
  await dropCreatesOf(definition, context, state);
  return state;
}

function stateOf(
  { definition, request, location }: Creating,
  { name, outputs }: PendingCreate,
  id: string,
): State {
  return { id, name, location, inputs: request.inputs, outputs, ...metaInState(definition, request) };
}

function warnOfOtherObjectsWithThisUrn({ definition, context }: Creating, ids: string[]): void {
  if (ids.length === 0) return;
  context.warn(
    `The ${definition.noun} ${ids.join(", ")} was also made for a resource with this URN, and is left alone. ` +
      "Unless it is being replaced or belongs to another back end, it is the leftover of an interrupted run: " +
      "delete it or import it.",
  );
}

async function applyChangesSinceCrash(
  { definition, request, context }: Creating,
  made: State,
): Promise<State> {
  const seen = await definition.read(context, existingOf(definition, made));
  if (!seen) throw new Error(`The ${definition.noun} ${made.id} was deleted while it was being made.`);
  const existing = existingOf(definition, observe(definition, made, seen));
  const comparison = await compare(definition, existing, request);
  if (comparison.refusals[0]) throw comparison.refusals[0];
  const changed = new Set(fieldsWith(comparison, touchesObject));
  if (replacingFields(comparison).length > 0) {
    throw new Error(`${[...changed].join(", ")} changed since the interrupted run. Run \`pulumi up\` again.`);
  }
  if (changed.size === 0) return made;
  const update = { existing, inputs: comparison.inputs, changed, repair: false, failedUpdates: [] };
  return { ...made, outputs: await definition.update({ ...context, record: () => undefined }, update) };
}

async function createObject(creating: Creating, pending: PendingCreate): Promise<State> {
  const { definition, request, location, run } = creating;
  const replacedId = run.oldIds.get(request.meta.urn);
  const others = pending.otherObjectsWithThisUrn((list) => run.listOnce(location, list));
  try {
    const inputs = { ...withDefaults(definition.fields, request.inputs), name: pending.name };
    pending.outputs = await definition.create({ ...pending.contextForCreate(), replacedId }, inputs);
  } finally {
    warnOfOtherObjectsWithThisUrn(
      creating,
      (await others).filter((id) => id !== replacedId),
    );
  }
  if (pending.id === undefined) throw new TypeError("A resource's create must call `createOnce`.");
  await pending.deleteDuplicates();
  const state = stateOf(creating, pending, pending.id);
  return pending.changedSinceCrash.length > 0 ? applyChangesSinceCrash(creating, state) : state;
}

/** Nothing if the object is proved gone. */
async function stateAfterFailure({ definition, call }: Creating, state: State): Promise<State | undefined> {
  try {
    const { context } = await connect(
      definition,
      state.inputs,
      call.withDeadline(AFTER_FAILURE_TIMEOUT_SECONDS),
    );
    const seen = await definition.read(context, existingOf(definition, state));
    return seen && { ...state, outputs: { ...state.outputs, ...seen.outputs }, unhealthy: seen.unhealthy };
  } catch {
    return state;
  }
}

async function recordFailure(
  creating: Creating,
  pending: PendingCreate,
  error: unknown,
  news: Properties,
): Promise<never> {
  const { definition, call } = creating;
  // With no object known the entry stays, since a lost request may yet have made one.
  if (pending.id === undefined) throw error;
  const state = await stateAfterFailure(creating, stateOf(creating, pending, pending.id));
  if (!state) {
    await creating.journal.drop();
    throw error;
  }
  hideSecrets(call, definition, state);
  throw encodeFailure(call, definition, await report(creating, pending, state), error, news);
}

export function create(definition: AnyDefinition, news: Properties, run: Run) {
  const request = readRequest(news);
  const { inputs, meta } = request;
  run.replacementUrns.delete(run.oldIds.get(meta.urn) ?? "");
  return runCall(meta.urn, async (call) => {
    hideSecrets(call, definition, request);
    const operation = call.withDeadline(timeoutSeconds(definition, request, "create"));
    const { context, location } = await connect(definition, inputs, operation);
    const journal = createEntryOf(meta, location);
    await journal.lock(operation);
    const creating = { definition, request, call, context, location, journal, run };
    try {
      const imported = await importExisting(creating);
      if (imported) return { id: imported.id, outs: encodeState(call, definition, imported) };

      const pending = new PendingCreate(
        definition,
        context,
        journal,
        resourceInEntry(definition, request, location),
        withDefaults(definition.fields, inputs),
      );
      await pending.begin();
      const state = await createObject(creating, pending).catch((error: unknown) =>
        recordFailure(creating, pending, error, news),
      );

      call.clearStatus();
      return { id: state.id, outs: encodeState(call, definition, await report(creating, pending, state)) };
    } finally {
      await journal.unlock();
    }
  });
}
