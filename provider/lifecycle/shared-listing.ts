/** When many resources wait, one listing of the objects that are still busy takes the place of their polls. */
import { setTimeout as sleep } from "node:timers/promises";
import { untilAborted } from "./abort";

/** How to tell that an object is as busy as at its last poll. */
export interface Listing {
  /** The same for all objects that `busyIds` covers. */
  key: string;
  id: string;
  busyIds(): Promise<string[]>;
}

/** Fewer than this get their turns under the rate limit more often than the listing is made. */
const MIN_WAITERS = 12;
const PAUSE_MS = 750;

/** `turn`: it is still listed, and polls for its progress and for what no listing shows. */
type Wake = "unlisted" | "turn" | "failed";

interface Sleeper {
  listing: Listing;
  wake(reason: Wake): void;
}

const groups = new Map<string, { waiters: number; sleepers: Set<Sleeper>; isListing: boolean }>();

/** By their signals, the operations that have shared a listing. The last of a crowd would otherwise be noticed late. */
const sharing = new WeakSet<AbortSignal>();

/** The sleepers are in the order of their last polls. */
async function wakeByListing(sleepers: Sleeper[]): Promise<void> {
  const ids = await sleepers[0]?.listing.busyIds().catch(() => undefined);
  const busy = new Set(ids);
  for (const sleeper of sleepers)
    if (!busy.has(sleeper.listing.id)) sleeper.wake(ids ? "unlisted" : "failed");
  sleepers.find(({ listing }) => busy.has(listing.id))?.wake("turn");
}

/**
 * The pause between two polls. It is `ownPause` until many wait, and where the listing fails.
 * @param mayShare False after a listing that missed the object, so that a wrong one cannot cause a flood of polls.
 * @returns Whether the listing said that the object is no longer busy.
 */
export async function pauseWhileListed(
  listing: Listing,
  mayShare: boolean,
  ownPause: () => Promise<void>,
  signal: AbortSignal,
): Promise<boolean> {
  const group = groups.get(listing.key) ?? { waiters: 0, sleepers: new Set<Sleeper>(), isListing: false };
  groups.set(listing.key, group);
  async function keepListing() {
    group.isListing = true;
    while (group.sleepers.size > 0) {
      await sleep(PAUSE_MS);
      await wakeByListing([...group.sleepers]);
    }
    group.isListing = false;
  }
  const sleeper: Sleeper = { listing, wake: () => undefined };
  try {
    if (++group.waiters >= MIN_WAITERS) sharing.add(signal);
    if (sharing.has(signal) && mayShare) {
      const woken = new Promise<Wake>((resolve) => (sleeper.wake = resolve));
      group.sleepers.add(sleeper);
      if (!group.isListing) void keepListing();
      const reason = await untilAborted(woken, signal).finally(() => group.sleepers.delete(sleeper));
      if (reason !== "failed") return reason === "unlisted";
    }
    await ownPause();
    return false;
  } finally {
    group.waiters--;
  }
}
