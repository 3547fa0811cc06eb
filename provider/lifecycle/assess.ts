/** Settles, with the service's help, what a plan leaves open. `diff` and `update` share it. */
import type { AnyDefinition, Context, Location } from "./definition";
import { isRoute, pick, ruleOf, touchesObject } from "./fields";
import type { Request } from "./meta";
import type { Operation } from "./operation";
import { connect, isSameLocation, wrongLocationError } from "./location";
import { fieldsWith, makePlan, type Plan, replacingFields } from "./plan";
import { existingOf, observe, type State } from "./state";

export interface Assessment {
  plan: Plan;
  /** The state, brought up to date if the object had to be read. */
  state: State;
  /** Absent when there is nothing to do, or the route is not known yet. */
  context?: Context<unknown>;
  /** The new object goes to another place. */
  moves: boolean;
  /** The object needs work even if no input changed. */
  repair: boolean;
}

function mayMove(definition: AnyDefinition, plan: Plan, from: Location, to: Location): boolean {
  if (replacingFields(plan).some((field) => isRoute(ruleOf(definition, field).effect))) return true;
  const differing = Object.keys({ ...from.key, ...to.key }).filter((part) => from.key[part] !== to.key[part]);
  const asked = fieldsWith(plan, (effect) => effect === "location").length > 0;
  return asked && differing.every((part) => definition.connector.movable?.includes(part));
}

function replaceOnMove(plan: Plan): void {
  for (const field of fieldsWith(plan, (effect) => effect === "location")) plan.effects.set(field, "replace");
}

export async function assess(
  definition: AnyDefinition,
  recorded: State,
  request: Request,
  operation: Operation,
): Promise<Assessment> {
  const plan = await makePlan(definition, recorded, request);
  const repair = recorded.failure !== undefined || recorded.unhealthy !== undefined;
  const settled = { plan, state: recorded, moves: false, repair };
  if (plan.effects.size === 0 && !repair) return settled;
  if ([...plan.unknown].some((field) => isRoute(ruleOf(definition, field).effect))) {
    for (const field of plan.unknown)
      if (plan.effects.get(field) === "location") plan.effects.set(field, "replace");
    return settled;
  }

  const { context, location } = await connect(definition, plan.inputs, operation);
  if (!isSameLocation(location, recorded.location)) {
    if (!mayMove(definition, plan, recorded.location, location))
      throw wrongLocationError(definition, recorded.location, location);
    replaceOnMove(plan);
    return { ...settled, context, moves: true };
  }

  // An input that the program states for the first time may say no more than what is so already.
  const before = existingOf(definition, recorded).inputs;
  const isNew = (field: string) => before[field] === undefined && !plan.unknown.has(field);
  const stated = fieldsWith(plan, recorded.origin ? touchesObject : (effect) => effect === "replace").filter(
    isNew,
  );
  if (!repair && stated.length === 0) return { ...settled, context };

  const asked = { ...recorded.inputs, ...pick(request.inputs, (field) => stated.includes(field)) };
  const seen = await definition.read(context, existingOf(definition, { ...recorded, inputs: asked }));
  if (!seen) {
    const unhealthy = { reason: "it no longer exists", repair: "replace" } as const;
    return { ...settled, context, state: { ...recorded, unhealthy }, repair: true };
  }
  const declared = pick(asked, (field) => !stated.includes(field) || field in seen.observed);
  const state = observe(definition, { ...recorded, inputs: declared }, seen);
  const replanned = await makePlan(definition, state, request);
  for (const field of stated) if (!replanned.effects.has(field)) replanned.effects.set(field, "state");
  return { ...settled, plan: replanned, state, context, repair: repair || state.unhealthy !== undefined };
}
