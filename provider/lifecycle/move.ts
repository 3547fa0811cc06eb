/**
 * An update that takes an object to another location. Until the move is finished or undone, the journal and then
 * state keep both ends, so that no verb takes "not found" from one of them for proof.
 */
import type { AnyDefinition, End, Ends, Move } from "./definition";
import { messageOf } from "./errors";
import { changeOf, isConnectionSetting, pick, type Values, withDefaults } from "./fields";
import { connect, connectFromState, isSameLocation, type Reached } from "./location";
import { type Properties, readRequest, type Request } from "./meta";
import type { Call, Operation } from "./operation";
import { secretFields, uniquePaths } from "./secrets";
import { encodeFailure, existingOf, type State, storedMeta, timeAfter } from "./state";
import { MOVE_TIMEOUT_SECONDS, SETTLE_TIMEOUT_SECONDS } from "./timeouts";
import { interruptedUpdates, updateEntryOf, withInterruptedUpdates } from "./update-entry";

const isSetting = ({ fields }: AnyDefinition, name: string) => isConnectionSetting(changeOf(fields, name));

/** State only ever says that an object moves if its definition can move it. */
const moveOf = ({ move }: AnyDefinition) => move as Move<Values, State["outputs"], unknown>;

/** The same object, reached there. */
function reachedAt(definition: AnyDefinition, state: State, { location, inputs }: Reached): State {
  const kept = pick(state.inputs, (name) => !isSetting(definition, name));
  return { ...state, location, inputs: { ...kept, ...pick(inputs, (name) => isSetting(definition, name)) } };
}

/** The state once the object is where the program's inputs, which `to` has, put it. */
export function placedAt(definition: AnyDefinition, state: State, to: Reached): State {
  const moved = reachedAt(definition, state, to);
  const inputs = { ...moved.inputs, ...moveOf(definition).placement(moved.inputs, to.inputs) };
  return { ...moved, inputs: pick(inputs, (name) => inputs[name] !== undefined) };
}

async function reachEnds(definition: AnyDefinition, state: State, operation: Operation, to: Reached) {
  const reach = (end: State) =>
    connectFromState(definition, end, operation).then(
      ({ session }) => session,
      (error: Error) => error,
    );
  const [source, target] = await Promise.all([reach(state), reach(reachedAt(definition, state, to))]);
  return { source, target } satisfies Ends<unknown>;
}

/** `state` itself if the object is still where that says. */
export async function locate(definition: AnyDefinition, state: State, operation: Operation, to: Reached) {
  const ends = await reachEnds(definition, state, operation, to);
  const end = await moveOf(definition).locate(ends, existingOf(definition, state));
  return end === "source" ? state : reachedAt(definition, state, to);
}

/** The state at the end that has the object, if a move was cut short. Only `"settle"` changes anything. */
export async function afterUnfinishedMove(
  definition: AnyDefinition,
  { movingTo, ...state }: State,
  operation: Operation,
  how: "locate" | "settle",
  request?: Request,
): Promise<State> {
  if (!movingTo) return state;
  // The journal has no secret setting, and an old one may have stopped working.
  const reached = request && (await connect(definition, request.inputs, operation).catch(() => undefined));
  const isStillGoal = reached && isSameLocation(reached.location, movingTo);
  const to = {
    location: movingTo,
    inputs: isStillGoal ? request.inputs : (state.failedUpdates?.at(-1) ?? {}),
  };
  const ends = await reachEnds(definition, state, operation, to);
  const end = await moveOf(definition)[how](ends, existingOf(definition, state));
  const there = (isStillGoal ? placedAt : reachedAt)(definition, state, to);
  const found = end === "source" ? state : withInterruptedUpdates(there, request?.meta ?? state.meta);
  const others = found.failedUpdates?.map((update) => pick(update, (name) => !isSetting(definition, name)));
  return { ...found, failedUpdates: others, movingTo: undefined };
}

/**
 * Returns the state at the new location, which the rest of the update has to bring up to date.
 * @param transfers False if the object is there already.
 */
export async function moveObject(
  definition: AnyDefinition,
  call: Call,
  before: State,
  to: Reached,
  transfers: boolean,
  news: Properties,
): Promise<State> {
  const request = readRequest(news);
  const { meta } = request;
  const move = moveOf(definition);
  const secrets = [...(before.meta.secrets ?? []), ...(storedMeta(definition, request).secrets ?? [])];
  const updatedAt = timeAfter(before.updatedAt);
  const state = { ...before, updatedAt, meta: { ...before.meta, secrets: uniquePaths(secrets) } };
  const existing = existingOf(definition, state);
  const settings = pick(to.inputs, (name) => isSetting(definition, name));

  async function transfer(operation: Operation): Promise<void> {
    const ends = await reachEnds(definition, state, operation, to);
    for (const end of Object.values(ends)) if (end instanceof Error) throw end;
    await move.transfer(ends, existing, withDefaults(definition.fields, to.inputs, existing.imported));
  }
  async function settle(): Promise<End> {
    const ends = await reachEnds(definition, state, call.withDeadline(SETTLE_TIMEOUT_SECONDS), to);
    const end = await move.settle(ends, existing);
    // The next run may give up on an end, but this one has just been using both.
    for (const one of Object.values(ends)) if (transfers && one instanceof Error) throw one;
    return end;
  }

  const operation = call.withDeadline(meta.timeouts?.update ?? MOVE_TIMEOUT_SECONDS);
  const journal = updateEntryOf(state, meta);
  await journal.lock(operation);
  try {
    const values = pick(settings, (name) => !secretFields(state).includes(name));
    const updates = [...interruptedUpdates(before, meta), { names: Object.keys(settings), values }];
    await journal.write({ updatedAt, updates, movingTo: to.location });
    const failure = await (transfers ? transfer(operation) : Promise.resolve()).then(
      () => undefined,
      (error: unknown) => call.explain(error),
    );
    const end = await settle().catch((error: unknown) => {
      const failedUpdates = [...(state.failedUpdates ?? []), settings];
      const reasons = [failure, `The next \`pulumi up\` finishes or undoes the move: ${messageOf(error)}`];
      const reason = new Error(reasons.filter(Boolean).join("\n"));
      throw encodeFailure(call, definition, { ...state, failedUpdates, movingTo: to.location }, reason, news);
    });
    if (end === "target") return placedAt(definition, state, to);
    const stays = `The ${definition.noun} stays in ${state.location.label}.`;
    throw encodeFailure(call, definition, state, new Error([failure, stays].join("\n").trim()), news);
  } finally {
    await journal.unlock();
  }
}
