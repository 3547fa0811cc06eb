import assert from "node:assert/strict";
import { setImmediate as tick } from "node:timers/promises";
import { coalesced } from "../../../provider/libvirt/coalesce";

const hostWith = (signal = new AbortController().signal) =>
  ({ uri: "qemu:///system", location: { key: {} }, operation: { signal }, withSignal: hostWith }) as never;

function newQuery() {
  const runs: { signal: AbortSignal; answer(value: string): void }[] = [];
  const query = coalesced(
    ({ operation: { signal } }) =>
      new Promise((answer, reject) => {
        signal.addEventListener("abort", reject);
        runs.push({ signal, answer });
      }),
  );
  return { runs, query };
}

describe("a query about a whole libvirt host", () => {
  it("runs once more for all callers that arrive while it is running", async () => {
    const { runs, query } = newQuery();
    const first = query(hostWith());
    await tick();
    const later = [1, 2, 3].map(() => query(hostWith()));
    runs[0].answer("old");
    await tick();
    runs[1].answer("new");
    assert.deepEqual(await Promise.all([first, ...later]), ["old", "new", "new", "new"]);
    assert.equal(runs.length, 2);
  });

  it("outlasts one caller's deadline, and is cancelled with the last", async () => {
    const { runs, query } = newQuery();
    const deadlines = [new AbortController(), new AbortController()];
    const calls = deadlines.map(({ signal }) => query(hostWith(signal)));
    await tick();
    const later = query(hostWith());
    for (const [index, deadline] of deadlines.entries()) {
      assert.ok(!runs[0].signal.aborted);
      deadline.abort(new Error("too late"));
      await assert.rejects(calls[index], /too late/);
    }
    await tick();
    runs[1].answer("new");
    assert.equal(await later, "new");
  });
});
