/** What a resource keeps in Pulumi's state. `read`, `delete` and `diff` are given nothing else about it. */
import { isDeepStrictEqual } from "node:util";
import type { AnyDefinition, Existing, Location, Observation, Unhealthy } from "./definition";
import { ErrorWithDetails } from "./errors";
import { isSame, pick, type Values, withDefaults } from "./fields";
import type { Meta, Properties, Request } from "./meta";
import { type Call, PartialFailure } from "./operation";
import type { Path } from "./paths";
import { asSecret, markInputs, markOutputs, secretFields, secretPaths, withSecretsAt } from "./secrets";

/** Raise this only together with a migration in `decodeState`, and a fixture of the format before. */
export const STATE_FORMAT = 2;

const MAX_STORED_REASON_LENGTH = 1000;

export interface State {
  id: string;
  name: string;
  location: Location;
  /** The program's inputs as last applied, or as last observed where the object has drifted. */
  inputs: Values;
  /** What the program had said of the inputs that have drifted. */
  declared?: Values;
  outputs: Record<string, unknown>;
  meta: Pick<Meta, "urn" | "secrets" | "timeouts" | "journalDir">;
  /** The rest of the program's `__meta`, where it has more or fewer, for a refresh to give back unchanged. */
  givenMeta?: Omit<Meta, "urn" | "timeouts" | "journalDir">;
  /** When the create or import ended. It tells this state from another with the same id. Format 1 has none. */
  createdAt?: string;
  /** When the last update that touched the object began. */
  updatedAt?: string;
  /** Set when we did not make the object: the reference that it was imported or looked up by. */
  origin?: { by: "import" | "get"; reference: string };
  /** Why the last operation failed. A refresh erases the engine's own record of that, but not this. */
  failure?: string;
  /** The changed inputs of each update that has failed since the last one that worked. */
  failedUpdates?: Values[];
  /** Where a move that was neither finished nor undone was going. The last of `failedUpdates` has its settings. */
  movingTo?: Location;
  unhealthy?: Unhealthy;
  /** Outputs, and drifted inputs, that the engine had partly or wholly in clear until a refresh. */
  secretSinceRefresh?: string[];
}

/**
 * `__state`. Three of its keys are spelled otherwise than in `State`. In format 1 `inputs` has every input. In
 * format 2 they are top-level outputs, and it has only those whose name is also that of a real output: so
 * giving a new output the name of an old input takes a new format. Format 2 also leaves the id to `__id`, and
 * the name to the output `name` if that is the same and no secret.
 */
export interface StoredState extends Omit<
  State,
  "id" | "name" | "inputs" | "outputs" | "location" | "failedUpdates" | "unhealthy"
> {
  format?: number;
  name?: string;
  inputs?: Values;
  place: State["location"];
  attempts?: State["failedUpdates"];
  trouble?: State["unhealthy"];
}

/** What state keeps of `__meta`. */
export function metaInState(definition: AnyDefinition, request: Request): Pick<State, "meta" | "givenMeta"> {
  const meta = storedMeta(definition, request);
  const { urn, timeouts, journalDir, ...givenMeta } = request.meta;
  return isDeepStrictEqual(toJson(meta), toJson(request.meta)) ? { meta } : { meta, givenMeta };
}

/** The inputs and `__meta` that the engine has after a refresh. */
export function requestOf({ inputs, meta, givenMeta }: State): Request {
  return { inputs, meta: givenMeta ? { ...meta, secrets: undefined, ...givenMeta } : meta };
}

export function storedMeta(definition: AnyDefinition, request: Request): State["meta"] {
  const secrets = secretPaths(definition, request);
  const { urn, timeouts, journalDir } = request.meta;
  return { urn, timeouts, journalDir, secrets: secrets.length > 0 ? secrets : undefined };
}

/** The URN and the journal's folder are left out: an alias, a renamed stack or another machine is no change. */
export function optionsChanged(definition: AnyDefinition, state: State, request: Request): boolean {
  const [before, after] = [state.meta, storedMeta(definition, request)].map(({ urn, journalDir, ...rest }) =>
    toJson(rest),
  );
  return !isDeepStrictEqual(before, after);
}

export function existingOf(definition: AnyDefinition, state: State): Existing<Values, State["outputs"]> {
  const { id, name, outputs, declared } = state;
  const imported = state.origin !== undefined;
  const inputs = { ...withDefaults(definition.fields, state.inputs, imported), name };
  return { id, name, inputs, outputs, imported, ...(declared && { declared }) };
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

/** Now, for `createdAt` and `updatedAt`. It is later than `earlier` even if another machine's clock wrote that. */
export function timeAfter(earlier?: string): string {
  return new Date(Math.max(Date.now(), earlier === undefined ? 0 : Date.parse(earlier) + 1)).toISOString();
}

/** An `undefined` anywhere would fail the call after the object was made, with nothing recorded. */
export function toJson(value: unknown): Properties {
  return JSON.parse(JSON.stringify(value)) as Properties;
}

export function encodeState(call: Call, definition: AnyDefinition, state: State): Properties {
  const { id, inputs, outputs, location, failedUpdates, unhealthy, ...kept } = state;
  const sameNameAsOutput = pick(inputs, (name) => name in definition.outputs);
  const secret = secretFields(state);
  const hiddenInputs = secret.flatMap((field): Path[] => [
    ["inputs", field],
    ["declared", field],
    ...(failedUpdates ?? []).map((_, index) => ["attempts", index, field]),
  ]);
  const record: StoredState = {
    ...kept,
    format: STATE_FORMAT,
    name: state.name === outputs.name && !secret.includes("name") ? undefined : state.name,
    inputs: Object.keys(sameNameAsOutput).length > 0 ? sameNameAsOutput : undefined,
    place: location,
    attempts: failedUpdates,
    trouble: unhealthy && { ...unhealthy, reason: call.redact(unhealthy.reason) },
  };
  const __state = withSecretsAt(
    record,
    [...hiddenInputs, ...(secret.includes("name") ? [["name"]] : [])],
    asSecret,
  );
  const echoed = pick(markInputs(state), (name) => !(name in definition.outputs));
  return toJson({ ...echoed, ...markOutputs(definition, state), __id: id, __state });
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
  const stored = error instanceof ErrorWithDetails ? call.explain(error.cause) : reason;
  const failed = { ...state, failure: stored.slice(0, MAX_STORED_REASON_LENGTH) };
  // The host adds `__provider` to results but not to failures, and `destroy` cannot work without it.
  return new PartialFailure(reason, state.id, { ...encodeState(call, definition, failed), __provider });
}

export function decodeState(definition: AnyDefinition, properties: Properties): State {
  const { __provider, __id, __state, ...values } = properties;
  const { format, inputs, place, attempts, trouble, ...kept } = (__state ?? {}) as StoredState;
  const isInput = (name: string) =>
    format !== 1 && name in definition.fields && !(name in definition.outputs);
  if (format !== undefined && format <= STATE_FORMAT) {
    return {
      id: __id as string,
      name: values.name as string,
      ...kept,
      inputs: { ...pick(values, isInput), ...inputs },
      outputs: pick(values, (name) => !isInput(name)),
      location: place,
      failedUpdates: attempts,
      unhealthy: trouble,
    };
  }
  throw new Error(
    format === undefined
      ? "This resource's state lacks its __state output. Restore it with `pulumi stack import`."
      : `This resource's state has format ${format}, and this version of pulumi-private-cloud reads up to ` +
          `${STATE_FORMAT}. Upgrade the package. Nothing was changed.`,
  );
}
