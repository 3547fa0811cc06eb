import { Creation } from "./creation";
import type { AnyDefinition } from "./definition";
import { withDefaults } from "./fields";
import { hasJournalEntry, Journal } from "./journal";
import type { Request } from "./meta";
import type { Operation } from "./operation";
import { connectFromState } from "./location";
import type { State } from "./state";

/** When a replacement is interrupted and the program then put back, no create comes to take its object over. */
export async function warnOfAbandonedSuccessor(
  definition: AnyDefinition,
  state: State,
  { meta }: Request,
  operation: Operation,
): Promise<void> {
  if (!hasJournalEntry(meta, state.location)) return;
  const context = await connectFromState(definition, state, operation);
  const journal = await Journal.open(meta, state.location, operation);
  try {
    const creation = new Creation(
      definition,
      context,
      journal,
      meta.urn,
      withDefaults(definition, state.inputs),
    );
    const leftovers = (await creation.leftovers()).filter((id) => id !== state.id);
    if (leftovers.length === 0) return await journal.drop();
    operation.warn(
      `An interrupted replacement left the ${definition.noun} ${leftovers.join(", ")}, which is not in state. ` +
        "Delete it, or make that change again to have it taken over.",
    );
  } finally {
    await journal.close();
  }
}
