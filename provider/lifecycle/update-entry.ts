/** An update's entry in the journal, by which one that was killed is noticed even if the program is put back. */
import { z } from "zod";
import type { Location } from "./definition";
import { JournalEntry } from "./journal";
import { updateFile } from "./journal-files";
import type { Meta } from "./meta";
import type { State } from "./state";

const schema = z.object({
  updatedAt: z.string(),
  /** For each update, the inputs that it was changing. `values` leaves out the secret ones. */
  updates: z.array(z.strictObject({ names: z.array(z.string()), values: z.record(z.string(), z.unknown()) })),
  /** Where the last of them was taking the object. */
  movingTo: z.custom<Location>().optional(),
  /** The file of the entry for the move that brought the object here, which goes when this one does. */
  moveFile: z.string().optional(),
});

export type UpdateEntry = z.infer<typeof schema>;

export const updateEntryOf = (state: State, meta: Meta): JournalEntry<UpdateEntry> =>
  new JournalEntry(updateFile({ ...state, meta }), schema);

/** The updates that began after the last one that state holds. */
export function interruptedUpdates(state: State, meta: Meta): UpdateEntry["updates"] {
  const entry = updateEntryOf(state, meta).read();
  return entry && entry.updatedAt > (state.updatedAt ?? "") ? entry.updates : [];
}

/** The state as it would be, had each interrupted update been able to record its failure. */
export function withInterruptedUpdates(state: State, meta: Meta): State {
  const updates = interruptedUpdates(state, meta);
  if (updates.length === 0) return state;
  const names = [...new Set(updates.flatMap((update) => update.names))];
  const failedUpdates = updates.map(({ names, values }) =>
    Object.fromEntries(names.map((name) => [name, values[name] ?? state.inputs[name]])),
  );
  return {
    ...state,
    failure: `an update ${names.length > 0 ? `of ${names.join(" and ")} ` : ""}was interrupted, and may be half done`,
    failedUpdates: [...(state.failedUpdates ?? []), ...failedUpdates],
    movingTo: updateEntryOf(state, meta).read()?.movingTo,
  };
}
