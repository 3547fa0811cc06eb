import { Creation } from "./creation";
import type { AnyDefinition, Context } from "./definition";
import { AFTERMATH_SECONDS, recordedFailure } from "./failure";
import { timeoutSeconds, touchesObject, withDefaults } from "./fields";
import { adopt, importReference } from "./import";
import { Journal } from "./journal";
import { type Properties, readRequest, type Request } from "./meta";
import { type Call, runCall } from "./operation";
import { connect } from "./location";
import { fieldsWith, makePlan } from "./plan";
import { encodeState, existingOf, hideSecrets, observe, type State, storedMeta } from "./state";

/**
 * From here the engine remembers the object, so the journal must forget it: a later replacement would take
 * it over, and the engine would then delete it. Without an engine, or if the entry stays, nothing is reported.
 */
async function handOver(call: Call, journal: Journal): Promise<void> {
  await call.confirmEngineIsAlive().catch(() => {
    throw new Error("Pulumi stopped answering. The next `pulumi up` takes over what this one made.");
  });
  await journal.drop();
}

function warnOfStrangers(definition: AnyDefinition, context: Context<unknown>, ids: string[]): void {
  if (ids.length === 0) return;
  context.warn(
    `The ${definition.noun} ${ids.join(", ")} was also made for a resource with this URN, and is left alone. ` +
      "Unless it is being replaced or belongs to another back end, it is the leftover of an interrupted run: " +
      "delete it or import it.",
  );
}

/** Applies what the program changed between a crash and the take-over. */
async function catchUp(definition: AnyDefinition, context: Context<unknown>, made: State, request: Request) {
  const seen = await definition.read(context, existingOf(definition, made));
  if (!seen) throw new Error(`The ${definition.noun} ${made.id} was deleted while it was being made.`);
  const state = observe(definition, made, seen);
  const plan = await makePlan(definition, state, request);
  if (plan.refusals[0]) throw plan.refusals[0];
  const changed = new Set(fieldsWith(plan, touchesObject));
  if ([...plan.effects.values()].includes("replace")) {
    throw new Error(`${[...changed].join(", ")} changed since the interrupted run. Run \`pulumi up\` again.`);
  }
  const existing = existingOf(definition, state);
  const update = { existing, inputs: plan.inputs, changed, repair: false, failedUpdates: [] };
  return changed.size > 0 ? definition.update({ ...context, record: () => undefined }, update) : made.outputs;
}

/** The state after a failed create, or nothing if the object is proved gone. */
async function aftermath(call: Call, definition: AnyDefinition, state: State): Promise<State | undefined> {
  try {
    const { context } = await connect(definition, state.inputs, call.withDeadline(AFTERMATH_SECONDS));
    const seen = await definition.read(context, existingOf(definition, state));
    return seen && { ...state, outputs: { ...state.outputs, ...seen.outputs }, unhealthy: seen.unhealthy };
  } catch {
    return state;
  }
}

/** @param replaced The id of the object that this one replaces, where `diff` has said so. */
export function create(definition: AnyDefinition, news: Properties, replaced?: string) {
  const request = readRequest(news);
  const { inputs, meta } = request;
  return runCall(meta.urn, async (call) => {
    hideSecrets(call, definition, request);
    const operation = call.withDeadline(timeoutSeconds(definition, request, "create"));
    const { context, location } = await connect(definition, inputs, operation);
    const journal = await Journal.open(meta, location, operation);
    const creation = new Creation(definition, context, journal, meta.urn, withDefaults(definition, inputs));
    const stateOf = (id: string): State => {
      const { name, outputs } = creation;
      return { id, name, location, inputs, outputs, meta: storedMeta(definition, request) };
    };

    async function importExisting(): Promise<State | undefined> {
      const reference = await importReference(definition, request, operation);
      if (reference === undefined) return undefined;
      // What an interrupted run made under `importIfExists` is ours to finish, not someone else's to adopt.
      const leftovers = await creation.leftovers();
      if (meta.orCreate && leftovers.length > 0) return undefined;
      const state = await adopt(definition, request, reference, operation);
      if (leftovers.includes(state.id)) await handOver(call, journal);
      return state;
    }

    async function build(): Promise<State> {
      const strangers = creation.strangers().then((ids) => ids.filter((id) => id !== replaced));
      try {
        const named = { ...withDefaults(definition, inputs), name: creation.name };
        creation.outputs = await definition.create(creation.contextForCreate(), named);
      } finally {
        warnOfStrangers(definition, context, await strangers);
      }
      if (creation.id === undefined) throw new TypeError("A resource's create must call `once`.");
      await creation.removeTwins();
      if (creation.changedSinceCrash.length > 0) {
        creation.outputs = await catchUp(definition, context, stateOf(creation.id), request);
      }
      return stateOf(creation.id);
    }

    async function recordFailure(error: unknown): Promise<never> {
      // With no object known the entry stays, since a lost request may yet have made one.
      if (creation.id === undefined) throw error;
      const state = await aftermath(call, definition, stateOf(creation.id));
      if (state) hideSecrets(call, definition, state);
      const failure = state ? recordedFailure(call, definition, state, error, news) : error;
      await handOver(call, journal);
      throw failure;
    }

    try {
      const imported = await importExisting();
      if (imported) return report(imported);
      await creation.begin();
      const result = report(await build().catch(recordFailure));
      call.clearStatus();
      await handOver(call, journal);
      return result;
    } finally {
      await journal.close();
    }

    function report(state: State) {
      return { id: state.id, outs: encodeState(call, definition, state) };
    }
  });
}
