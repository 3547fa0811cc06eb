/** Compares state with the program, and asks the service what that leaves open. `diff` and `update` share it. */
import { compare, type Comparison, fieldsWith, replacingFields } from "./compare";
import type { AnyDefinition, Context, End, Location } from "./definition";
import { observeDrift } from "./drift";
import { changeOf, isConnectionSetting, pick, touchesObject } from "./fields";
import { connect, connectFromState, isSameLocation, type Reached, wrongLocationError } from "./location";
import type { Request } from "./meta";
import { locate, placedAt } from "./move";
import type { Operation } from "./operation";
import { existingOf, type State } from "./state";

export interface Plan extends Comparison {
  /** The state, brought up to date if the object had to be read. */
  state: State;
  /** Absent when there is nothing to do, or the connection settings are not known yet. */
  context?: Context<unknown>;
  /** The new object goes to another location. */
  moves: boolean;
  /** The object itself goes to another location, or is there already. `context` reaches it where it is. */
  move?: { to: Reached; ends?: Record<End, unknown> };
  /** It has just arrived, so its outputs have to be worked out again. */
  moved?: boolean;
  /** The object needs work even if no input changed. */
  repair: boolean;
}

function mayReplaceElsewhere({ fields, connector }: AnyDefinition, plan: Plan, to: Location): boolean {
  if (replacingFields(plan).some((name) => isConnectionSetting(changeOf(fields, name)))) return true;
  const from = plan.state.location;
  const differing = Object.keys({ ...from.key, ...to.key }).filter((part) => from.key[part] !== to.key[part]);
  const isAskedFor = fieldsWith(plan, (change) => change === "location").length > 0;
  return isAskedFor && differing.every((part) => connector.movable?.includes(part));
}

/** @param names Only these inputs can have moved the object. */
function replacingOnMove(plan: Plan, names: Iterable<string>): Plan {
  const changes = new Map(plan.changes);
  for (const name of names) if (changes.get(name) === "location") changes.set(name, "replace");
  return { ...plan, changes };
}

/** An input that the program states for the first time may say no more than what is so already. */
function newlyStated(definition: AnyDefinition, plan: Plan): string[] {
  const { inputs, imported } = existingOf(definition, plan.state);
  const candidates = imported ? fieldsWith(plan, touchesObject) : replacingFields(plan);
  return candidates.filter((name) => inputs[name] === undefined && !plan.unknown.has(name));
}

/** Compares again, this time with the object as it is. */
async function afterReading(
  definition: AnyDefinition,
  context: Context<unknown>,
  plan: Plan,
  stated: string[],
  request: Request,
): Promise<Plan> {
  const recorded = plan.state;
  const asked = { ...recorded.inputs, ...pick(request.inputs, (name) => stated.includes(name)) };
  const seen = await definition.read(context, existingOf(definition, { ...recorded, inputs: asked }));
  if (!seen) {
    const unhealthy = { reason: "it no longer exists", repair: "replace" } as const;
    return { ...plan, state: { ...recorded, unhealthy }, repair: true };
  }
  const declared = pick(asked, (name) => !stated.includes(name) || name in seen.observed);
  const state = observeDrift(definition, { ...recorded, inputs: declared }, seen, stated);
  const comparison = await compare(definition, existingOf(definition, state), request, context);
  for (const name of stated) if (!comparison.changes.has(name)) comparison.changes.set(name, "state");
  return { ...plan, ...comparison, state, repair: plan.repair || state.unhealthy !== undefined };
}

/** For settings that reach another location than the recorded one, where no replacement was asked for. */
async function planMove(
  definition: AnyDefinition,
  plan: Plan & { context: Context<unknown> },
  to: Reached,
  request: Request,
): Promise<Plan> {
  const { move, noun } = definition;
  const { state, context } = plan;
  // A changed environment is never enough.
  if (!move || fieldsWith(plan, isConnectionSetting).length === 0)
    throw wrongLocationError(definition, state, to);
  const isThere = (await locate(definition, state, context, to)) !== state;
  if (!isThere && !move.isAskedFor(plan.inputs))
    throw wrongLocationError(definition, state, to, move.advice(existingOf(definition, state)));

  const placed = existingOf(definition, placedAt(definition, state, to));
  const moved = { ...plan, ...(await compare(definition, placed, request)), repair: true };
  const replacing = replacingFields(moved).filter((name) => !moved.unknown.has(name));
  if (replacing.length > 0) {
    throw new Error(
      `${replacing.join(", ")}: this change replaces the ${noun}, which is also to move to ${to.location.label}. ` +
        "Nothing was changed. Make the two changes in two runs.",
    );
  }
  if (isThere) return { ...moved, move: { to } };
  const source = await connectFromState(definition, state, context);
  return {
    ...moved,
    context: source,
    move: { to, ends: { source: source.session, target: context.session } },
  };
}

export async function makePlan(
  definition: AnyDefinition,
  state: State,
  request: Request,
  operation: Operation,
): Promise<Plan> {
  const comparison = await compare(definition, existingOf(definition, state), request, operation);
  const repair = state.failure !== undefined || state.unhealthy !== undefined;
  const offline: Plan = { ...comparison, state, moves: false, repair };
  if (offline.changes.size === 0 && !repair) return offline;
  if ([...offline.unknown].some((name) => isConnectionSetting(changeOf(definition.fields, name)))) {
    return replacingOnMove(offline, offline.unknown);
  }

  const { context, location } = await connect(definition, offline.inputs, operation);
  const plan = { ...offline, context };
  if (!isSameLocation(location, state.location)) {
    if (!mayReplaceElsewhere(definition, plan, location))
      return planMove(definition, plan, { location, inputs: request.inputs }, request);
    return { ...replacingOnMove(plan, plan.changes.keys()), moves: true };
  }

  // The same location may now have another address, or one that has become a secret.
  plan.state = { ...state, location };
  const stated = newlyStated(definition, plan);
  return repair || stated.length > 0 ? afterReading(definition, context, plan, stated, request) : plan;
}
