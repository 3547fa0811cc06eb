/** Connects, and makes sure that the location reached is the one where the object lives. */
import { isDeepStrictEqual } from "node:util";
import type { AnyDefinition, Connection, Context, Location } from "./definition";
import { CredentialsError } from "./errors";
import { changeOf, isConnectionSetting, pick, type Values, withDefaults } from "./fields";
import { locationId } from "./journal-files";
import type { Operation } from "./operation";
import type { State } from "./state";

export interface Connected {
  context: Context<unknown>;
  location: Location;
}

export const isSameLocation = (a: Location, b: Location): boolean => isDeepStrictEqual(a.key, b.key);

/** A location, and the inputs that led to it. */
export type Reached = Pick<State, "location" | "inputs">;

export function wrongLocationError(
  definition: AnyDefinition,
  recorded: Reached,
  reached: Reached,
  advice = "Point them back; or, to replace it with a new one there, name the input that changed in the resource " +
    "option replaceOnChanges.",
): Error {
  const [here, there] = [recorded, reached].map(({ location, inputs }) => {
    const key = recorded.location.label === reached.location.label ? ` ${JSON.stringify(location.key)}` : "";
    const address = definition.connector.addressIn?.(inputs) ?? location.defaultAddress;
    return `${location.label}${key}${address === undefined ? "" : ` at ${address}`}`;
  });
  return new Error(
    `This ${definition.noun} is in ${here}, but the settings now reach ${there}. Nothing was changed. ${advice}`,
  );
}

/** The last settings that worked, for deleting a replaced object whose stored credentials were just rotated. */
const workingSettings = new WeakMap<AnyDefinition, Map<string, Values>>();

const connectedBy = ({ session, location }: Connection<unknown>, operation: Operation): Connected => ({
  context: { ...operation, session },
  location,
});

export async function connect(
  definition: AnyDefinition,
  inputs: Values,
  operation: Operation,
): Promise<Connected> {
  const connection = await definition.connector.connect(withDefaults(definition.fields, inputs), operation);
  const byLocation = workingSettings.get(definition) ?? new Map<string, Values>();
  const settings = pick(inputs, (field) => isConnectionSetting(changeOf(definition.fields, field)));
  workingSettings.set(definition, byLocation.set(locationId(connection.location), settings));
  return connectedBy(connection, operation);
}

async function connectTo(
  definition: AnyDefinition,
  recorded: Reached,
  inputs: Values,
  operation: Operation,
): Promise<Context<unknown>> {
  const { context, location } = await connect(definition, inputs, operation);
  if (!isSameLocation(location, recorded.location))
    throw wrongLocationError(definition, recorded, { location, inputs });
  return context;
}

/** For `read` and `delete`, which the program cannot hand new credentials to. */
export async function connectFromState(
  definition: AnyDefinition,
  state: State,
  operation: Operation,
): Promise<Context<unknown>> {
  const { inputs, location, meta } = state;
  try {
    return await connectTo(definition, state, inputs, operation);
  } catch (failure) {
    const otherInputs = pick(inputs, (field) => !isConnectionSetting(changeOf(definition.fields, field)));
    const working = workingSettings.get(definition)?.get(locationId(location));
    const others = [
      ...(working ? [{ ...otherInputs, ...working }] : []),
      ...(definition.connector.fallbacks?.(inputs, location) ?? []).map((settings) => ({
        ...inputs,
        ...settings,
      })),
    ];
    for (const other of others.filter((candidate) => !isDeepStrictEqual(candidate, inputs))) {
      const context = await connectTo(definition, state, other, operation).catch(() => undefined);
      if (context) return context;
    }
    const isStored = meta.secrets?.some(([name]) =>
      isConnectionSetting(changeOf(definition.fields, String(name))),
    );
    if (!(failure instanceof CredentialsError && isStored)) throw failure;
    throw new Error(
      `${failure.message}\nThese credentials came from the stack's state, since refresh and destroy do not run the ` +
        "program. If they were rotated, give the program the new ones and run `pulumi up`, which records them. Or " +
        "run this command again with the new ones in its environment (OS_CLOUD or the OS_* variables).",
    );
  }
}
