/** What a resource keeps in Pulumi's state. `read`, `delete` and `diff` are given nothing else about it. */
import type { AnyDefinition, Existing, Location, Observation, Unhealthy } from "./definition";
import { isSame, pick, type Values, withDefaults } from "./fields";
import type { Meta, Properties, Request } from "./meta";
import { type Call, PartialFailure } from "./operation";
import { isRecord, type Path } from "./paths";
import { asSecret, secretByEntry, secretFields, secretOutputs, secretPaths, withSecretsAt } from "./secrets";

/** Raise this only together with a migration in `decodeState`, and a fixture of the format before. */
export const STATE_FORMAT = 1;

const MAX_STORED_REASON_LENGTH = 1000;

export interface State {
  id: string;
  name: string;
  location: Location;
  /** The program's inputs as last applied, or as last observed where the object has drifted. */
  inputs: Values;
  outputs: Record<string, unknown>;
  meta: Pick<Meta, "urn" | "secrets" | "timeouts">;
  /** Set when we did not make the object: the reference that it was imported or looked up by. */
  origin?: { by: "import" | "get"; reference: string };
  /** Why the last operation failed. A refresh erases the engine's own record of that, but not this. */
  failure?: string;
  /** The changed inputs of each update that has failed since the last one that worked. */
  failedUpdates?: Values[];
  unhealthy?: Unhealthy;
  /** Outputs that the engine held in clear until a refresh made them secret. */
  secretSinceRefresh?: string[];
}

/** `__state` as released. Three of its keys are spelled otherwise than in `State`. */
interface StoredState extends Omit<State, "outputs" | "location" | "failedUpdates" | "unhealthy"> {
  format?: number;
  place: State["location"];
  attempts?: State["failedUpdates"];
  trouble?: State["unhealthy"];
}

export function storedMeta(definition: AnyDefinition, request: Request): State["meta"] {
  const secrets = secretPaths(definition, request);
  const { urn, timeouts } = request.meta;
  return { urn, timeouts, secrets: secrets.length > 0 ? secrets : undefined };
}

export function existingOf(definition: AnyDefinition, state: State): Existing<Values, State["outputs"]> {
  const { id, name, outputs } = state;
  const imported = state.origin !== undefined;
  const inputs = { ...withDefaults(definition.fields, state.inputs, imported), name };
  return { id, name, inputs, outputs, imported };
}

/** Takes in what `read` saw. A value that means what the program said keeps the program's spelling. */
export function observe(
  definition: AnyDefinition,
  state: State,
  { observed, outputs, unhealthy }: Observation<Values, State["outputs"]>,
): State {
  const declared = withDefaults(definition.fields, state.inputs, state.origin !== undefined);
  const drift = pick(
    observed,
    (field) => field in declared && !isSame(definition.fields[field], declared[field], observed[field]),
  );
  const merged = { ...state.inputs, ...drift };
  const inputs = pick(merged, (field) => merged[field] !== undefined);
  return { ...state, name: observed.name ?? state.name, inputs, outputs, unhealthy };
}

/** An `undefined` anywhere would fail the call after the object was made, with nothing recorded. */
export function toJson(value: unknown): Properties {
  return JSON.parse(JSON.stringify(value)) as Properties;
}

function encodeOutputs(definition: AnyDefinition, state: State): Properties {
  const hidden = secretOutputs(definition, state);
  const isWhollySecret = (field: string) => state.meta.secrets?.some((path) => path.join() === field);
  const shadowsPlainMap = (output: string) =>
    state.secretSinceRefresh?.includes(output) || (isRecord(state.inputs[output]) && !isWhollySecret(output));
  const encode = (output: string, value: unknown) => {
    if (!hidden.includes(output)) return value;
    return shadowsPlainMap(output) ? secretByEntry(value) : asSecret(value);
  };
  return Object.fromEntries(
    Object.entries(state.outputs).map(([output, value]) => [output, encode(output, value)]),
  );
}

export function encodeState(call: Call, definition: AnyDefinition, state: State): Properties {
  const { outputs, location, failedUpdates, unhealthy, ...kept } = state;
  const secret = secretFields(state);
  const hiddenInputs = secret.flatMap((field): Path[] => [
    ["inputs", field],
    ...(failedUpdates ?? []).map((_, index) => ["attempts", index, field]),
  ]);
  const record: StoredState = {
    ...kept,
    format: STATE_FORMAT,
    place: location,
    attempts: failedUpdates,
    trouble: unhealthy && { ...unhealthy, reason: call.redact(unhealthy.reason) },
  };
  const __state = withSecretsAt(
    record,
    [...hiddenInputs, ...(secret.includes("name") ? [["name"]] : [])],
    asSecret,
  );
  return toJson({ ...encodeOutputs(definition, state), __id: state.id, __state });
}

/** An error that keeps the object in state, with the reason, until an update succeeds. */
export function encodeFailure(
  call: Call,
  definition: AnyDefinition,
  state: State,
  error: unknown,
  { __provider }: Properties,
): PartialFailure {
  const reason = call.explain(error);
  const failed = { ...state, failure: reason.slice(0, MAX_STORED_REASON_LENGTH) };
  // The host adds `__provider` to results but not to failures, and `destroy` cannot work without it.
  return new PartialFailure(reason, state.id, { ...encodeState(call, definition, failed), __provider });
}

export function decodeState(properties: Properties): State {
  const { __provider, __id, __state, ...outputs } = properties;
  const { format, place, attempts, trouble, ...kept } = (__state ?? {}) as StoredState;
  if (format === STATE_FORMAT)
    return { ...kept, outputs, location: place, failedUpdates: attempts, unhealthy: trouble };
  throw new Error(
    format === undefined
      ? "This resource's state lacks its __state output. Restore it with `pulumi stack import`."
      : `This resource's state has format ${format}, and this version of pulumi-private-cloud reads up to ` +
          `${STATE_FORMAT}. Upgrade the package. Nothing was changed.`,
  );
}
