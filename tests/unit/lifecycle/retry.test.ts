import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { mock } from "node:test";
import { retry } from "../../../provider/lifecycle/retry";

const always = { signal: undefined, attempts: 3, retryIf: () => true, maxPauseMs: 1 };
const fail = (attempt) => Promise.reject(new Error(`attempt ${attempt}`));
const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

describe("retry", () => {
  it("returns the first result, and leaves no listener on the signal", async () => {
    const { signal } = new AbortController();
    const work = async (attempt) => (attempt < 15 ? fail(attempt) : attempt);
    assert.equal(await retry(work, { ...always, attempts: Infinity, signal }), 15);
    assert.deepEqual(getEventListeners(signal, "abort"), []);
  });

  it("throws the last error, and announces only the retries that follow", async () => {
    const announced = [];
    const onRetry = (error) => announced.push(error.message);
    await assert.rejects(retry(fail, { ...always, onRetry }), /attempt 3/);
    assert.deepEqual(announced, ["attempt 1", "attempt 2"]);
  });

  it("stops at an error that is not worth another attempt", async () => {
    await assert.rejects(retry(fail, { ...always, retryIf: () => false }), /attempt 1/);
  });

  it("backs off with jitter, up to a limit", async () => {
    const pauses = [];
    mock.method(globalThis, "setTimeout", (run, ms) => (pauses.push(ms), setImmediate(run)));
    try {
      for (const random of [0, 1]) {
        mock.method(Math, "random", () => random);
        await assert.rejects(retry(fail, { ...always, attempts: 9, maxPauseMs: undefined }));
        Math.random.mock.restore();
      }
    } finally {
      mock.restoreAll();
    }
    assert.deepEqual(pauses.slice(0, 8), [125, 250, 500, 1000, 2000, 4000, 7500, 7500]);
    assert.deepEqual(pauses.slice(8), [250, 500, 1000, 2000, 4000, 8000, 15_000, 15_000]);
  });

  for (const [name, delayMs] of [
    ["a pause", undefined],
    ["a delay that the caller asked for", () => 3_600_000],
  ] as const) {
    it(`ends ${name} with the signal's reason, and leaves no timer`, async () => {
      await Promise.resolve();
      const before = timers();
      const controller = new AbortController();
      const onRetry = () => queueMicrotask(() => controller.abort(new Error("deadline")));
      const options = { ...always, maxPauseMs: undefined, signal: controller.signal, delayMs, onRetry };
      await assert.rejects(retry(fail, options), /deadline/);
      assert.equal(timers(), before);
    });
  }
});
