import assert from "node:assert/strict";
import { setImmediate as tick } from "node:timers/promises";
import { shared } from "../../../provider/libvirt/sharing";

const hostUntil = (signal = new AbortController().signal) =>
  ({ uri: "qemu:///system", location: { key: {} }, operation: { signal }, until: hostUntil }) as never;

function question() {
  const rounds: { signal: AbortSignal; answer(value: string): void }[] = [];
  const ask = shared(
    ({ operation: { signal } }) =>
      new Promise((answer, reject) => {
        signal.addEventListener("abort", reject);
        rounds.push({ signal, answer });
      }),
  );
  return { rounds, ask };
}

describe("a question about a whole libvirt host", () => {
  it("is asked once more for all who come while it is being answered", async () => {
    const { rounds, ask } = question();
    const first = ask(hostUntil());
    await tick();
    const later = [1, 2, 3].map(() => ask(hostUntil()));
    rounds[0].answer("old");
    await tick();
    rounds[1].answer("new");
    assert.deepEqual(await Promise.all([first, ...later]), ["old", "new", "new", "new"]);
    assert.equal(rounds.length, 2);
  });

  it("outlasts one asker's deadline, and is given up with the last", async () => {
    const { rounds, ask } = question();
    const deadlines = [new AbortController(), new AbortController()];
    const asking = deadlines.map(({ signal }) => ask(hostUntil(signal)));
    await tick();
    const patient = ask(hostUntil());
    for (const [index, deadline] of deadlines.entries()) {
      assert.ok(!rounds[0].signal.aborted);
      deadline.abort(new Error("too late"));
      await assert.rejects(asking[index], /too late/);
    }
    await tick();
    rounds[1].answer("new");
    assert.equal(await patient, "new");
  });
});
