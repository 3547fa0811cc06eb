import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { run } from "../child-process";
import { jsonFrom } from "../command-line";
import { scratchFolder } from "../scratch";
import { until } from "../wait";
import type { Suite } from ".";
import { toFormat1 } from "./format-1";

/** Creates and updates that are killed, or fail. */
export function survivesCrashes({ contract, lacks, newSubject, args, live }: Suite) {
  it("ends with one whole object after kill -9 in a create or an update, and only warns where the journal is lost", async () => {
    const subject = newSubject();
    await subject.crash(args());
    const [leftover] = await live(subject);
    assert.ok(leftover, "the crash came before the object existed");

    if (contract().labelled !== false) {
      const forgetful = Object.assign(newSubject(subject.name), { journalDir: scratchFolder() });
      assert.ok((await forgetful.up(args())).warnings.includes(leftover));
      assert.notEqual(forgetful.id, leftover);
      toFormat1(forgetful);
      await forgetful.destroy();
    }
    await subject.up(args());
    assert.deepEqual([subject.id, await live(subject)], [leftover, [leftover]]);
    assert.equal(await subject.refresh(), "same");

    // The engine saves a result some time after the provider's reply.
    await subject.destroy();
    await subject.loseResult(args());
    const [unsaved] = await live(subject);
    await subject.up(args());
    assert.deepEqual([subject.id, await live(subject)], [unsaved, [unsaved]]);

    if (contract().update) {
      await subject.loseResult(args(contract().update.args));
      const { cannotBeUndone } = contract().update;
      if (cannotBeUndone) await assert.rejects(subject.up(args()), cannotBeUndone);
      const program = args(cannotBeUndone && contract().update.args);
      const { step, warnings } = await subject.up(program);
      assert.equal(step, "update");
      assert.match(warnings, /an update of .* was interrupted/);
      assert.equal(await subject.refresh(), "same");
      assert.equal((await subject.preview(program)).step, "same");
    }
    await subject.destroy();
    assert.deepEqual(readdirSync(subject.journalDir), []);
  });

  if (!lacks.includes("client")) {
    it("has a leftover listed by `leftovers`, with commands that remove it and its parts", async () => {
      const subject = newSubject();
      await subject.loseResult(args());
      const [id] = await live(subject);
      const { found } = await jsonFrom(["leftovers", "--journal", subject.journalDir], 3);
      assert.deepEqual(
        found.map((one) => one.id),
        [id],
      );
      await run("sh", "-ec", found[0].remove.join("\n"));
      await until("the leftover has gone", async () => (await live(subject)).length === 0);
      assert.deepEqual((await contract().service.parts?.(id)) ?? [], []);
    });
  }

  if (!lacks.includes("failure")) {
    it("records a failed create with its reason, and converges after a refresh", async () => {
      const subject = newSubject();
      const { args: failing, reason } = contract().failure!;
      await assert.rejects(subject.up(args(failing)), reason);
      assert.deepEqual(await live(subject), [subject.id]);
      await subject.refresh();
      const { step, warnings } = await subject.preview(args(failing));
      assert.notEqual(step, "same");
      assert.match(warnings, /will be (repaired|replaced)/);
      await subject.up(args());
      assert.deepEqual(await live(subject), [subject.id]);
      assert.equal((await subject.up(args())).step, "same");
    });
  }
}
