import assert from "node:assert/strict";
import { done, pending, waitFor } from "../../../provider/lifecycle/wait";
import { uniqueName } from "../../support/scratch";
import { testOperation } from "../../support/virsh";
import { until } from "../../support/wait";

const COUNT = 100;

/** Objects that stay busy until they are taken out of `busy`. */
function crowd(list = (busy: Set<string>) => [...busy]) {
  const busy = new Set(Array.from({ length: COUNT }, (_, index) => String(index)));
  const [key, deadline] = [uniqueName("listing"), new AbortController()];
  const counts = { polls: 0, listings: 0 };
  const busyIds = async () => (counts.listings++, list(busy));
  const wait = (id: string) =>
    waitFor(
      async () => (counts.polls++, busy.has(id)),
      (isBusy) => (isBusy ? pending("busy") : done()),
      testOperation(deadline.signal),
      () => ({ key, id, busyIds }),
    );
  const waits = [...busy].map(wait);
  const ended = Promise.allSettled(waits);
  return { busy, counts, waits, end: () => (deadline.abort(), ended) };
}

describe("many waits at once", () => {
  it("share a listing, and each ends at the first that misses its object", async () => {
    const { busy, counts, waits, end } = crowd();
    await until("two listings were made", () => counts.listings >= 2);
    const before = { ...counts };
    busy.delete("77");
    await waits[77];
    assert.ok(counts.listings - before.listings <= 2);
    assert.ok(counts.polls < COUNT + 20, `${counts.polls} polls`);
    const ends = await end();
    assert.equal(ends.filter(({ status }) => status === "rejected").length, COUNT - 1);
  });

  it("share it down to the last of them", async () => {
    const { busy, counts, waits, end } = crowd();
    await until("a listing was made", () => counts.listings >= 1);
    for (const id of busy) if (id !== "0") busy.delete(id);
    await Promise.all(waits.slice(1));
    const { listings } = counts;
    await until("three more listings were made", () => counts.listings >= listings + 3);
    await end();
  });

  it("still notice an end where the listing is refused", async () => {
    const { busy, waits, end } = crowd(() => assert.fail("403"));
    busy.delete("12");
    await waits[12];
    await end();
  });
});
