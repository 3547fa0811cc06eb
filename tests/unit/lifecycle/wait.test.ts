import assert from "node:assert/strict";
import { countRequest, done, failed, pauseAfter, pending, waitFor } from "../../../provider/lifecycle/wait";

function operationWith(signal = new AbortController().signal) {
  const shown: string[] = [];
  return { shown, signal, progress: (text) => shown.push(text), warn() {}, hide() {} };
}

describe("the poller", () => {
  it("starts fast, backs off, and is never late by more than 0.3 s or 5 %", () => {
    assert.equal(pauseAfter(0), 100);
    assert.ok(pauseAfter(600_000) >= 10_000);
    for (const ms of [1000, 12_000, 60_000]) assert.ok(pauseAfter(ms) <= Math.max(300, ms * 0.05));
  });

  it("spaces looks by the requests that they send, at under 20 a second for all waits together", async () => {
    const [waits, requests] = [4, 3];
    const wait = (operation, looks = 0) => {
      const look = async () => {
        for (let sent = 0; sent < requests; sent++) countRequest(operation);
        return ++looks;
      };
      return waitFor(look, (count) => (count === 2 ? done() : pending("busy")), operation);
    };
    const started = performance.now();
    await Promise.all(Array.from({ length: waits }, () => wait(operationWith())));
    assert.ok(performance.now() - started > ((waits - 1) * requests * 1000) / 20);
  });

  it("shows each status and returns the last answer", async () => {
    const answers = ["queued", "active"];
    const operation = operationWith();
    const progressOf = (status) => (status === "active" ? done() : pending(status));
    assert.equal(await waitFor(async () => answers.shift(), progressOf, operation), "active");
    assert.deepEqual(operation.shown, ["queued"]);
  });

  it("fails at the first report of failure", async () => {
    let looks = 0;
    await assert.rejects(
      waitFor(
        async () => looks++,
        () => failed("no valid host"),
        operationWith(),
      ),
      /no valid host/,
    );
    assert.equal(looks, 1);
  });

  it("stops at the deadline", async () => {
    const operation = operationWith(AbortSignal.abort());
    await assert.rejects(
      waitFor(
        async () => 1,
        () => pending("building"),
        operation,
      ),
      { name: "AbortError" },
    );
  });
});
