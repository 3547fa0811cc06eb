/** Connects, and makes sure that the place reached is the one where the object lives. */
import { isDeepStrictEqual } from "node:util";
import type { AnyDefinition, Connection, Context, Place, Values } from "./definition";
import { isRoute, pick, ruleOf, withDefaults } from "./fields";
import type { Operation } from "./operation";
import type { State } from "./state";

export interface Reached {
  context: Context<unknown>;
  place: Place;
}

export const isSamePlace = (a: Place, b: Place): boolean => isDeepStrictEqual(a.key, b.key);

export function placeId(place: Place): string {
  return JSON.stringify(Object.entries(place.key).sort());
}

export function wrongPlace(definition: AnyDefinition, recorded: Place, reached: Place): Error {
  const [here, there] = [recorded, reached].map((place) =>
    recorded.label === reached.label ? `${place.label} ${JSON.stringify(place.key)}` : place.label,
  );
  return new Error(
    `This ${definition.noun} is in ${here}, but the settings now reach ${there}. Nothing was changed. ` +
      "Point them back; or, to move it, name the input that changed in the resource option replaceOnChanges.",
  );
}

/** The last route that worked, for deleting a replaced object whose stored credentials were just rotated. */
const workingRoutes = new WeakMap<AnyDefinition, Map<string, Values>>();

const reachedBy = ({ session, place }: Connection<unknown>, operation: Operation): Reached => ({
  context: { ...operation, session },
  place,
});

export async function connect(
  definition: AnyDefinition,
  inputs: Values,
  operation: Operation,
): Promise<Reached> {
  const connection = await definition.connector.connect(withDefaults(definition, inputs), operation);
  const routes = workingRoutes.get(definition) ?? new Map<string, Values>();
  const route = pick(inputs, (field) => isRoute(ruleOf(definition, field).effect));
  workingRoutes.set(definition, routes.set(placeId(connection.place), route));
  return reachedBy(connection, operation);
}

async function connectTo(
  definition: AnyDefinition,
  recorded: Place,
  inputs: Values,
  operation: Operation,
): Promise<Context<unknown>> {
  const { context, place } = await connect(definition, inputs, operation);
  if (!isSamePlace(place, recorded)) throw wrongPlace(definition, recorded, place);
  return context;
}

/** For `read` and `delete`, which the program cannot hand new credentials to. */
export async function connectFromState(
  definition: AnyDefinition,
  { inputs, place }: State,
  operation: Operation,
): Promise<Context<unknown>> {
  try {
    return await connectTo(definition, place, inputs, operation);
  } catch (storedRouteFailure) {
    const unrouted = pick(inputs, (field) => !isRoute(ruleOf(definition, field).effect));
    const working = workingRoutes.get(definition)?.get(placeId(place));
    const others = [
      ...(working ? [{ ...unrouted, ...working }] : []),
      ...(definition.connector.fallbacks?.(inputs, place) ?? []).map((route) => ({ ...inputs, ...route })),
    ];
    for (const other of others.filter((candidate) => !isDeepStrictEqual(candidate, inputs))) {
      const context = await connectTo(definition, place, other, operation).catch(() => undefined);
      if (context) return context;
    }
    throw storedRouteFailure;
  }
}
