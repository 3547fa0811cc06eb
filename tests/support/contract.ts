/** The lifecycle contract of docs/lifecycle.md, as tests that every resource runs against its real service. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { decodeState } from "../../provider/lifecycle/state";
import { run } from "./child-process";
import { jsonFrom } from "./command-line";
import { survivesSequences } from "./faults/sequences";
import { survivesFaults } from "./faults/sweep";
import { providerFor } from "./providers";
import { scratchFolder, uniqueName, withEnv } from "./scratch";
import { Subject, unknown } from "./subject";
import { until } from "./wait";
import { assertNoTrace, revealed } from "./wire";

type Args = Record<string, unknown>;

/** Everything but `args` is laid over `args`. It is called after the `before` hooks of the enclosing suite. */
export interface Contract {
  /** The cheapest arguments that work, with no `name`, and reaching the cloud or host by the environment. */
  args: Args;
  /** A change in place, and a check that the service holds it. Absent only if nothing changes in place. */
  update?: {
    args: Args;
    assertApplied(id: string): Promise<void> | void;
    /** Changes what `args` set, behind Pulumi's back. */
    drift(id: string): Promise<unknown> | unknown;
    /** The refusal, where the change cannot be taken back. */
    cannotBeUndone?: RegExp;
  };
  /** A change that replaces. */
  replacement: Args;
  /** Another change, where `replacement` goes to a place in which the name is free. */
  replacementWithSameName?: Args;
  /** Arguments that fail the check, and the path that the failure must name. */
  badInput: { args: Args; path: string };
  /** Arguments that carry the secret. Absent only if no input can hold one. */
  secret?(value: pulumi.Output<string>): Args;
  /** Arguments whose create fails after the object exists. Absent only if the service cannot fail so. */
  failure?: { args: Args; reason: RegExp };
  /** An argument, and a change to the environment, that reach a different location. */
  elsewhere: { args: Args; env: Record<string, string> };
  /** Whether the service allows a name only once. */
  uniqueNames: boolean;
  /** False only where the service has nowhere to put labels. */
  labelled?: boolean;
  /** Asks the service itself, not the provider. */
  service: {
    /** The live objects whose name starts with `prefix`. */
    idsNamed(prefix: string): Promise<string[]> | string[];
    /** Deletes the object and all that belongs to it, and waits until it has gone. */
    remove(id: string): Promise<unknown> | unknown;
    /** What the services still hold for an object, such as its volumes and ports. */
    parts?(id: string): Promise<string[]> | string[];
  };
}

/** @param lacks The optional parts of the contract that this resource cannot have. A toy has no `client`. */
export function keepsTheContract(
  Class,
  describeResource: () => Contract | Promise<Contract>,
  lacks: ("update" | "secret" | "failure" | "client")[] = [],
) {
  describe(`${Class.name} keeps the lifecycle contract`, () => {
    let contract: Contract;
    const subjects: Subject[] = [];
    const newSubject = (name = uniqueName("c")) => subjects[subjects.push(new Subject(Class, name)) - 1];
    const args = (...changes: (Args | undefined)[]) => Object.assign({}, contract.args, ...changes);
    const live = async (subject: Subject) => contract.service.idsNamed(subject.name);

    before(async () => {
      contract = await describeResource();
      for (const part of ["update", "secret", "failure"] as const) {
        assert.equal(part in contract, !lacks.includes(part), `give \`${part}\`, or list it as lacking`);
      }
    });

    after(async () => {
      for (const subject of subjects) await subject.destroy();
    });

    describe("in a preview", () => {
      it("creates nothing", async () => {
        const subject = newSubject();
        assert.equal((await subject.preview(args())).step, "create");
        assert.deepEqual(await live(subject), []);
      });

      it("names the path of a bad input", async () => {
        const { args: bad, path } = contract.badInput;
        await assert.rejects(newSubject().preview(args(bad)), (error: Error) =>
          error.message.includes(`${path}: `),
        );
      });

      it("suggests the nearest name for an unknown key", async () => {
        await assert.rejects(newSubject().preview(args({ naem: "x" })), /naem: .*Did you mean "name"/);
      });

      it("accepts an unknown in place of any value, at any depth", async () => {
        for (const variant of withEachValueUnknown(args(contract.update?.args, { name: uniqueName("c") }))) {
          assert.equal((await newSubject().preview(variant)).step, "create");
        }
      });
    });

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
          const changed = contract.update!.args;
          const { step } = await subject.preview(args(changed), { replaceOnChanges: Object.keys(changed) });
          assert.equal(step, "replace");
        });

        it("leaves alone a change that ignoreChanges names", async () => {
          const changed = contract.update!.args;
          assert.equal(
            (await subject.up(args(changed), { ignoreChanges: Object.keys(changed) })).step,
            "same",
          );
        });

        it("changes in place and keeps the id, and its dependents preview with the right outputs", async () => {
          const { id } = subject;
          current = args(contract.update!.args);
          const { values } = await subject.knownInPreview(current);
          assert.equal((await subject.up(current)).step, "update");
          const { outputs } = providerFor(subject.state!.outputs).definition;
          const promised = Object.keys(outputs).filter((name) =>
            outputs[name].stableUnless?.every((input) => !(input in contract.update!.args)),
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
          await contract.update!.assertApplied(id);
          assert.equal(await subject.refresh(), "same");
        });

        it("sees drift, still sees it after a second refresh, and repairs it", async () => {
          await contract.update!.drift(subject.id);
          assert.equal(await subject.refresh(), "changed");
          const seen = subject.state;
          await subject.refresh();
          assert.deepEqual(subject.state, seen);
          assert.equal((await subject.up(current)).step, "update");
          await contract.update!.assertApplied(subject.id);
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
        const unknowns = Object.fromEntries(Object.keys(contract.replacement).map((key) => [key, unknown()]));
        const { step, warnings } = await subject.preview({ ...current, ...unknowns });
        assert.equal(step, "replace");
        assert.match(warnings, /may not happen/);
      });

      it("refuses settings that reach a different location, and keeps state", async () => {
        const before = subject.state;
        await assert.rejects(subject.up({ ...current, ...contract.elsewhere.args }), /settings now reach/);
        await withEnv(contract.elsewhere.env, async () => {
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
        const { step, deleteFirst } = await subject.up((current = { ...current, ...contract.replacement }));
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
            assert.ok(!deleteBeforeReplace && contract.uniqueNames, refusal);
            assert.match(refusal, /deleteBeforeReplace/);
            assert.equal(subject.id, id);
          }
          assert.deepEqual(await live(subject), [subject.id]);
          assert.equal(await subject.refresh(), "same");
        });
      }

      it("drops a vanished object from state, and can still delete it", async () => {
        const stale = Object.assign(new Subject(Class), { state: subject.state });
        await contract.service.remove(subject.id);
        assert.equal(await subject.refresh(), "gone");
        await stale.destroy();
      });
    });

    it("never takes over the object that `up --replace` replaces, or one with the same name", async () => {
      const subject = newSubject();
      const named = args({ name: subject.name });
      await subject.up(named);
      const { id } = subject;
      if (contract.uniqueNames) {
        await assert.rejects(newSubject().up(named), /is taken.*import/);
        for (const deleteBeforeReplace of [undefined, false]) {
          await assert.rejects(
            subject.up(named, { replace: true, deleteBeforeReplace }),
            /deleteBeforeReplace/,
          );
          assert.deepEqual(await live(subject), [id]);
        }
        const change = contract.replacementWithSameName ?? contract.update?.args ?? contract.replacement;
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
      for (const gone of [id, last]) assert.deepEqual((await contract.service.parts?.(gone)) ?? [], []);
    });

    it("ends with one whole object after kill -9 in a create or an update, and only warns where the journal is lost", async () => {
      const subject = newSubject();
      await subject.crash(args());
      const [leftover] = await live(subject);
      assert.ok(leftover, "the crash came before the object existed");

      if (contract.labelled !== false) {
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

      if (contract.update) {
        await subject.loseResult(args(contract.update.args));
        const { cannotBeUndone } = contract.update;
        if (cannotBeUndone) await assert.rejects(subject.up(args()), cannotBeUndone);
        const program = args(cannotBeUndone && contract.update.args);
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
        assert.deepEqual((await contract.service.parts?.(id)) ?? [], []);
      });
    }

    describe("on a bad day", () => {
      // The toy has no service to put a proxy in front of, but can afford many more sequences.
      const isToy = Class.name === "Toy";
      if (!isToy) survivesFaults(Class, () => contract);
      survivesSequences(Class, () => contract, isToy ? 15 : 1);
    });

    if (!lacks.includes("failure")) {
      it("records a failed create with its reason, and converges after a refresh", async () => {
        const subject = newSubject();
        const { args: failing, reason } = contract.failure!;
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

    if (!lacks.includes("secret")) {
      it("keeps a secret out of state, messages and the journal", async () => {
        const subject = newSubject();
        const marker = uniqueName("hush-hush");
        const secret = args(contract.secret!(pulumi.secret(marker)));
        await assert.rejects(subject.preview({ ...secret, ...contract.badInput.args }));
        subject.engineIsAlive = false;
        await assert.rejects(subject.up(secret), /stopped answering/);
        for (const file of readdirSync(subject.journalDir)) {
          assertNoTrace(marker, readFileSync(join(subject.journalDir, file), "utf8"));
        }
        subject.engineIsAlive = true;
        await subject.up(secret);
        assert.deepEqual(await live(subject), [subject.id]);
        assert.match(JSON.stringify(subject.outputs), new RegExp(marker));
        assert.equal(await subject.refresh(), "same");

        const carriers = contract.secret!(pulumi.secret(marker));
        const add = ({ props, opts }) => ({ props: { ...props, ...carriers }, opts });
        const placeholder = args(contract.secret!(pulumi.output("a-placeholder")));
        const ignoreChanges = Object.keys(carriers);
        // Another timeout each time has the provider write the state again.
        await subject.up(args(), { transformations: [add], customTimeouts: { delete: "7m" } });
        await subject.up(placeholder, { ignoreChanges, customTimeouts: { delete: "8m" } });
        await subject.up(args(), { ignoreChanges, customTimeouts: { delete: "9m" } });
        assert.match(JSON.stringify(subject.outputs), new RegExp(marker));
        await subject.destroy();
        assertNoTrace(marker, subject.transcript);
      });
    }
  });
}

const { containsUnknowns: containsUnknown } = pulumi as never as { containsUnknowns(value): boolean };

/** Rewrites a subject's state as release 0.1 would have stored it, less the encryption. */
function toFormat1(subject: Subject) {
  const { outputs } = subject;
  const { __provider } = outputs;
  const {
    id,
    name,
    inputs,
    outputs: realOutputs,
  } = decodeState(providerFor({ __provider }).definition, outputs);
  const { createdAt, updatedAt, givenMeta, ...kept } = outputs.__state;
  const __state = { ...kept, id, name, format: 1, inputs };
  // That release left nothing in the journal.
  for (const file of readdirSync(subject.journalDir)) rmSync(join(subject.journalDir, file));
  subject.state!.outputs = { ...realOutputs, __id: subject.id, __provider, __state };
}

/** Copies of `value`, in each of which one other part is unknown. */
function withEachValueUnknown(value): Args[] {
  if (typeof value !== "object" || value === null || pulumi.Output.isInstance(value)) return [];
  const replace = (key, part) =>
    Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: part });
  return Object.keys(value).flatMap((key) =>
    [unknown(), ...withEachValueUnknown(value[key])].map((part) => replace(key, part)),
  );
}
