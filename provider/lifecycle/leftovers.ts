/** The objects that an interrupted create made, and that state does not know. */
import { changedSince, type CreateEntry, createEntryOf, searchFor } from "./create-entry";
import type { AnyDefinition, Context, Existing } from "./definition";
import { changeOf, type Values } from "./fields";
import { type Connected, connectFromState } from "./location";
import type { KnownRequest, Properties, Request } from "./meta";
import { generateName } from "./names";
import type { Operation } from "./operation";
import type { State } from "./state";

/** An interrupted create, and the program that now meets it. `inputs` have their defaults. */
export interface Interrupted {
  entry: CreateEntry;
  urn: string;
  inputs: Values;
}

const nameOf = (definition: AnyDefinition, { entry, urn, inputs }: Interrupted): string =>
  inputs.name ?? entry.generatedName ?? generateName(definition, urn);

export function leftoverAsExisting(
  definition: AnyDefinition,
  interrupted: Interrupted,
  id: string,
): Existing<Values, Properties> {
  const name = nameOf(definition, interrupted);
  return { id, name, inputs: { ...interrupted.inputs, name }, outputs: {}, imported: false };
}

export async function findLeftovers(
  definition: AnyDefinition,
  context: Context<unknown>,
  interrupted: Interrupted,
): Promise<string[]> {
  const { entry, urn } = interrupted;
  const marked = await definition.findMarked(context, searchFor(entry, urn, nameOf(definition, interrupted)));
  return marked.filter(({ nonce }) => nonce === entry.nonce).map(({ id }) => id);
}

/**
 * Why a leftover has to be deleted and made again, with the data that goes; or nothing if it can be taken over.
 * The journal does not hold the old values, so a change can be made in place only where they can be read back.
 */
export async function reasonToDelete(
  definition: AnyDefinition,
  context: Context<unknown>,
  leftover: Existing<Values, Properties>,
  changed: string[],
  given: Values,
): Promise<string | undefined> {
  if (changed.length === 0) return undefined;
  const seen = await definition.read(context, leftover);
  const canChange = (name: string) =>
    changeOf(definition.fields, name) === "update" && seen && name in seen.observed && name in given;
  if (changed.every(canChange)) return undefined;
  const lost = (seen && definition.diff?.dataLost?.({ ...leftover, outputs: seen.outputs })) ?? [];
  return (
    `An interrupted run left the ${definition.noun} ${leftover.id}, and ${changed.join(" and ")} changed since. ` +
    `It is deleted and made again${lost.length > 0 ? `, which destroys ${lost.join(", ")}` : ""}.`
  );
}

/** For the preview of a create. An input that is not known yet is not counted as changed. */
export async function warnOfLeftoverToDelete(
  definition: AnyDefinition,
  { context, location }: Connected,
  { meta, known, unknown }: KnownRequest,
): Promise<void> {
  const entry = createEntryOf(meta, location).read();
  const changed = entry
    ? changedSince(entry, definition.fields, known).filter((name) => !unknown.has(name))
    : [];
  if (!entry || changed.length === 0) return;
  const interrupted = { entry, urn: meta.urn, inputs: known };
  const [id] = await findLeftovers(definition, context, interrupted);
  if (id === undefined) return;
  const leftover = leftoverAsExisting(definition, interrupted, id);
  const reason = await reasonToDelete(definition, context, leftover, changed, known);
  if (reason) context.warn(reason);
}

/** When a replacement is interrupted and the program then put back, no create comes to take its object over. */
export async function warnOfInterruptedReplacement(
  definition: AnyDefinition,
  state: State,
  { meta }: Request,
  operation: Operation,
): Promise<void> {
  const journal = createEntryOf(meta, state.location);
  if (!journal.read()) return;
  const context = await connectFromState(definition, state, operation);
  await journal.lock(operation);
  try {
    const entry = journal.read();
    const found = entry
      ? await findLeftovers(definition, context, { entry, urn: meta.urn, inputs: state.inputs })
      : [];
    const leftovers = found.filter((id) => id !== state.id);
    if (leftovers.length === 0) return await journal.drop();
    operation.warn(
      `An interrupted replacement left the ${definition.noun} ${leftovers.join(", ")}, which is not in state. ` +
        "Delete it, or make that change again to have it taken over.",
    );
  } finally {
    await journal.unlock();
  }
}
