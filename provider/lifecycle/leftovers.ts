/** The objects that an interrupted create made, and that state does not know. */
import type { AnyDefinition, Context, Marked } from "./definition";
import type { Values } from "./fields";
import { type Entry, hasJournalEntry, Journal } from "./journal";
import { connectFromState } from "./location";
import { ownerOf } from "./marks";
import type { Request } from "./meta";
import { generateName } from "./names";
import type { Operation } from "./operation";
import type { State } from "./state";

export const searchFor = ({ nonce, notes }: Entry, urn: string, name: string) => ({
  mark: { nonce, owner: ownerOf(urn) },
  name,
  notes,
});

export const idsWithNonce = (marked: Marked[], { nonce }: Entry): string[] =>
  marked.filter((object) => object.nonce === nonce).map(({ id }) => id);

export async function findLeftovers(
  definition: AnyDefinition,
  context: Context<unknown>,
  journal: Journal,
  urn: string,
  inputs: Values,
): Promise<string[]> {
  const entry = await journal.read();
  if (!entry) return [];
  const search = searchFor(entry, urn, inputs.name ?? entry.generatedName ?? generateName(definition, urn));
  return idsWithNonce(await definition.findMarked(context, search), entry);
}

/** When a replacement is interrupted and the program then put back, no create comes to take its object over. */
export async function warnOfInterruptedReplacement(
  definition: AnyDefinition,
  state: State,
  { meta }: Request,
  operation: Operation,
): Promise<void> {
  if (!hasJournalEntry(meta, state.location)) return;
  const context = await connectFromState(definition, state, operation);
  const journal = await Journal.open(meta, state.location, operation);
  try {
    const found = await findLeftovers(definition, context, journal, meta.urn, state.inputs);
    const leftovers = found.filter((id) => id !== state.id);
    if (leftovers.length === 0) return await journal.drop();
    operation.warn(
      `An interrupted replacement left the ${definition.noun} ${leftovers.join(", ")}, which is not in state. ` +
        "Delete it, or make that change again to have it taken over.",
    );
  } finally {
    await journal.close();
  }
}
