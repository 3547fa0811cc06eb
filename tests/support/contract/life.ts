import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { providerFor } from "../providers";
import { uniqueName, withEnv } from "../scratch";
import { Subject, unknown } from "../subject";
import { revealed } from "../wire";
import type { Args, Suite } from ".";
import { toFormat1 } from "./format-1";

/** One object, through changes, drift, import and replacement. */
export function livesItsLife({ Class, contract, lacks, newSubject, args, live }: Suite) {
  describe("through one object's life", () => {
    let subject: Subject;
    let current: Args;

    before(async () => {
      subject = newSubject();
      await subject.up((current = args()));
    });

    it("names it after the resource, with a random suffix", async () => {
      assert.match(
        subject.outputs.name ?? subject.outputs.stackName,
        new RegExp(`^${subject.name}-[0-9a-f]{7}`),
      );
      assert.deepEqual(await live(subject), [subject.id]);
    });

    it("shows no change on a second up, a refresh, or an up after it", async () => {
      assert.equal((await subject.up(current)).step, "same");
      assert.equal(await subject.refresh(), "same");
      assert.equal((await subject.up(current)).step, "same");
    });

    it("shows no change when the stack is renamed", async () => {
      const renamed = Object.assign(new Subject(Class, "alias", { stack: "renamed" }), {
        state: subject.state,
      });
      assert.equal((await renamed.preview(current)).step, "same");
    });

    it("takes new timeouts into state without replacing", async () => {
      const { id } = subject;
      assert.equal((await subject.up(current, { customTimeouts: { delete: "7m" } })).step, "update");
      assert.equal(subject.outputs.__state.meta.timeouts.delete, 420);
      await subject.up(current);
      assert.deepEqual(await live(subject), [id]);
    });

    if (!lacks.includes("update")) {
      it("replaces instead of updating where replaceOnChanges says so", async () => {
        const changed = contract().update!.args;
        const { step } = await subject.preview(args(changed), { replaceOnChanges: Object.keys(changed) });
        assert.equal(step, "replace");
      });

      it("leaves alone a change that ignoreChanges names", async () => {
        const changed = contract().update!.args;
        assert.equal((await subject.up(args(changed), { ignoreChanges: Object.keys(changed) })).step, "same");
      });

      it("changes in place and keeps the id, and its dependents preview with the right outputs", async () => {
        const { id } = subject;
        current = args(contract().update!.args);
        const { values } = await subject.knownInPreview(current);
        assert.equal((await subject.up(current)).step, "update");
        const { outputs } = providerFor(subject.state!.outputs).definition;
        const promised = Object.keys(outputs).filter((name) =>
          outputs[name].stableUnless?.every((input) => !(input in contract().update!.args)),
        );
        assert.ok(promised.length > 0, "no output is known in the preview of this update");
        assert.deepEqual(
          promised.filter((name) => !(name in values) && !name.startsWith("__")),
          [],
        );
        for (const [name, value] of Object.entries(values)) {
          if (!containsUnknown(value)) assert.deepEqual(value, subject.outputs[name], name);
        }
        assert.deepEqual(await live(subject), [id]);
        await contract().update!.assertApplied(id);
        assert.equal(await subject.refresh(), "same");
      });

      it("sees drift, still sees it after a second refresh, and repairs it", async () => {
        await contract().update!.drift(subject.id);
        assert.equal(await subject.refresh(), "changed");
        const seen = subject.state;
        await subject.refresh();
        assert.deepEqual(subject.state, seen);
        assert.equal((await subject.up(current)).step, "update");
        await contract().update!.assertApplied(subject.id);
      });
    }

    it("gives its inputs back as outputs, and hides none from a preview with no change", async () => {
      const { step, values } = await subject.knownInPreview(current);
      assert.equal(step, "same");
      const { fields, outputs } = providerFor(subject.state!.outputs).definition;
      const names = Object.keys({ ...fields, ...outputs }).filter((name) => !name.startsWith("__"));
      assert.deepEqual(values, Object.fromEntries(names.map((name) => [name, subject.outputs[name]])));
      for (const name of names.filter((one) => !(one in outputs))) {
        assert.deepEqual(values[name], revealed(subject.state!.inputs[name]), name);
      }
    });

    it("takes the options that a transformation sets", async () => {
      const set = (more) => ({
        transformations: [({ props, opts }) => ({ props, opts: { ...opts, ...more } })],
      });
      await subject.up(current, set({ customTimeouts: { delete: "8m" } }));
      assert.equal(subject.outputs.__state.meta.timeouts.delete, 480);
      await subject.up(current);
    });

    it("warns when it is replaced along with a resource that is deleted first", async () => {
      const { fields } = providerFor(subject.state!.outputs).definition;
      const input = Object.keys(fields).find((name) => fields[name].change === "replace")!;
      const warnings = await subject.asDependent([input]);
      assert.match(warnings, /is deleted and made again, because its \w+.* depends on a resource/);
    });

    it("previews an unknown that may force a replacement as one, with a warning", async () => {
      const unknowns = Object.fromEntries(Object.keys(contract().replacement).map((key) => [key, unknown()]));
      const { step, warnings } = await subject.preview({ ...current, ...unknowns });
      assert.equal(step, "replace");
      assert.match(warnings, /may not happen/);
    });

    it("refuses settings that reach a different location, and keeps state", async () => {
      const before = subject.state;
      await assert.rejects(subject.up({ ...current, ...contract().elsewhere.args }), /settings now reach/);
      await withEnv(contract().elsewhere.env, async () => {
        await assert.rejects(subject.refresh(), /settings now reach/);
        await assert.rejects(subject.destroy(), /settings now reach/);
      });
      assert.equal(subject.state, before);
      assert.deepEqual(await live(subject), [subject.id]);
    });

    it("opens state in format 1: no change, its inputs known, and format 2 after a refresh", async () => {
      const { values } = await subject.knownInPreview(current);
      toFormat1(subject);
      assert.deepEqual(await subject.knownInPreview(current).then((now) => [now.step, now.values]), [
        "same",
        values,
      ]);
      assert.equal(await subject.refresh(), "same");
      assert.equal(subject.outputs.__state.format, 2);
      assert.equal((await subject.preview(current)).step, "same");
    });

    it("can be looked up with get", async () => {
      assert.equal((await newSubject().get(subject.id)).id, subject.id);
    });

    it("can be imported, which is announced and previews no change afterwards", async () => {
      const importer = new Subject(Class);
      await importer.preview(current, { import: subject.id });
      assert.match(importer.said("info"), /Importing/);
      await importer.up(current, { import: subject.id });
      assert.equal(importer.id, subject.id);
      assert.equal(await importer.refresh(), "same");
      assert.equal((await importer.up(current)).step, "same");
      assert.equal(await subject.refresh(), "same");
    });

    it("records nothing when an import does not match", async () => {
      const importer = new Subject(Class);
      const mismatched = { ...current, name: uniqueName("other") };
      await assert.rejects(importer.up(mismatched, { import: subject.id }), /does not match.*its name is/);
      assert.equal(importer.state, undefined);
    });

    it("makes the new object before deleting the one that it replaces", async () => {
      const { id } = subject;
      const { step, deleteFirst } = await subject.up((current = { ...current, ...contract().replacement }));
      assert.deepEqual({ step, deleteFirst }, { step: "replace", deleteFirst: false });
      assert.notEqual(subject.id, id);
      assert.deepEqual(await live(subject), [subject.id]);
    });

    for (const deleteBeforeReplace of [true, false, undefined]) {
      it(`gets a new object from \`up --replace\` with deleteBeforeReplace ${deleteBeforeReplace}`, async () => {
        const { id } = subject;
        const refusal = await subject.up(current, { replace: true, deleteBeforeReplace }).then(
          () => undefined,
          (error: Error) => error.message,
        );
        if (refusal === undefined) assert.notEqual(subject.id, id);
        else {
          // The arguments hold something that only one object can have, such as a subnet.
          assert.ok(!deleteBeforeReplace && contract().uniqueNames, refusal);
          assert.match(refusal, /deleteBeforeReplace/);
          assert.equal(subject.id, id);
        }
        assert.deepEqual(await live(subject), [subject.id]);
        assert.equal(await subject.refresh(), "same");
      });
    }

    it("drops a vanished object from state, and can still delete it", async () => {
      const stale = Object.assign(new Subject(Class), { state: subject.state });
      await contract().service.remove(subject.id);
      assert.equal(await subject.refresh(), "gone");
      await stale.destroy();
    });
  });

  it("never takes over the object that `up --replace` replaces, or one with the same name", async () => {
    const subject = newSubject();
    const named = args({ name: subject.name });
    await subject.up(named);
    const { id } = subject;
    if (contract().uniqueNames) {
      await assert.rejects(newSubject().up(named), /is taken.*import/);
      for (const deleteBeforeReplace of [undefined, false]) {
        await assert.rejects(
          subject.up(named, { replace: true, deleteBeforeReplace }),
          /deleteBeforeReplace/,
        );
        assert.deepEqual(await live(subject), [id]);
      }
      const change = contract().replacementWithSameName ?? contract().update?.args ?? contract().replacement;
      const planned = await subject.preview(
        { ...named, ...change },
        { replaceOnChanges: Object.keys(change) },
      );
      assert.equal(planned.deleteFirst, true);
      await subject.up(named, { replace: true, deleteBeforeReplace: true });
      assert.deepEqual(await live(subject), [subject.id]);
    } else {
      await subject.up(named, { replace: true });
      assert.notEqual(subject.id, id);
      assert.deepEqual(await live(subject), [subject.id]);
    }
    const last = subject.id;
    await subject.destroy();
    assert.deepEqual(await live(subject), []);
    for (const gone of [id, last]) assert.deepEqual((await contract().service.parts?.(gone)) ?? [], []);
  });
}

const { containsUnknowns: containsUnknown } = pulumi as never as { containsUnknowns(value): boolean };
