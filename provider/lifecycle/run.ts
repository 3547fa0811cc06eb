/** What the engine's earlier calls in this run tell a later one, since the dynamic host passes none of it on. */
import type { Location } from "./definition";
import { locationId, type Saved } from "./journal-files";
import type { Request } from "./meta";

const keyOf = ({ location, id }: Saved) => JSON.stringify([locationId(location), id]);

export class Run {
  /** By URN, the old inputs of the first `check`. The second, for a replacement, is given none. */
  readonly oldInputs = new Map<string, Request>();
  /** The URNs whose next `diff` decides an `up`. The engine's other diffs come after no `check`. */
  readonly checked = new Set<string>();
  /** By URN, the object that a `create` would replace. */
  readonly oldIds = new Map<string, string>();
  /** By the old object's id, the URN of each replacement that `diff` has asked for and `create` has yet to make. */
  readonly replacementUrns = new Map<string, string>();
  /** By URN, the inputs of each new object between its `check` and its `create`. */
  readonly newInputs = new Map<string, Request["inputs"]>();
  private readonly created = new Map<string, string | undefined>();
  private readonly createdIds = new Map<string, string>();
  private readonly listings = new Map<string, Promise<unknown>>();

  /** A listing that fails is made again for the next caller. */
  listOnce<T>(location: Location, list: () => Promise<T>): Promise<T> {
    const key = locationId(location);
    const listing = (this.listings.get(key) as Promise<T> | undefined) ?? list();
    this.listings.set(key, listing);
    listing.catch(() => this.listings.delete(key));
    return listing;
  }

  recordCreate(saved: Saved): void {
    this.created.set(keyOf(saved), saved.createdAt);
    this.createdIds.set(saved.meta.urn, saved.id);
  }

  replacementOf(saved: Saved): string | undefined {
    // The delete may be left over from the run that made the replacement.
    const id = this.createdIds.get(saved.meta.urn) ?? this.oldIds.get(saved.meta.urn);
    return id === saved.id ? undefined : id;
  }

  newestCreateOf(saved: Saved): string | undefined {
    return this.created.get(keyOf(saved));
  }
}
