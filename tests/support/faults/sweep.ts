/** Spoils each call of a resource's create, update and delete in each way, and checks that nothing is lost. */
import assert from "node:assert/strict";
import { sep } from "node:path";
import fc from "fast-check";
import type { Contract } from "../contract";
import { callInProcess } from "../provider-process";
import { providerFor } from "../providers";
import { uniqueName, withEnv } from "../scratch";
import { Subject, type Verb } from "../subject";
import { HttpTap } from "./http-tap";
import { LibvirtTap } from "./libvirt-tap";
import { type Fault, kills, type Tap } from "./tap";

/** `FAULTS=all` runs every case. Otherwise `FAULT_SEED` picks a few. */
export const EVERY_FAULT = process.env.FAULTS === "all";
export const SEED = Number(process.env.FAULT_SEED ?? 1);
const SAMPLED_LIVES = 2;

const VERBS: Verb[] = ["create", "update", "delete"];

/** Logins and connections are kept for a run. Loading the providers again makes those calls happen again. */
function forgetConnections() {
  const ofAService = new RegExp(`\\${sep}provider\\${sep}(?!lifecycle|index)`);
  for (const file of Object.keys(require.cache)) {
    if (ofAService.test(file) && !file.includes("node_modules")) delete require.cache[file];
  }
}

interface Rehearsal {
  calls: string[];
  seconds: number;
}

class Life {
  readonly subject: Subject;
  readonly rehearsals: Partial<Record<Verb, Rehearsal>> = {};
  /** The faults that happened. */
  readonly struck: string[] = [];
  private readonly ids = new Set<string>();

  constructor(
    Class,
    private readonly contract: Contract,
    private readonly tap: Tap,
    private readonly fault?: Fault,
    private readonly targets: Partial<Record<Verb, { call?: string; seconds: number }>> = {},
  ) {
    this.subject = new Subject(Class, uniqueName("f"));
  }

  async run() {
    const { subject, contract } = this;
    try {
      await this.converge("create", contract.args);
      if (contract.update) {
        const { id } = subject;
        await this.converge("update", { ...contract.args, ...contract.update.args });
        assert.equal(subject.id, id, "an update replaced the object");
        await contract.update.assertHeld(id);
      }
      if (!(await this.spoiled("delete", () => subject.destroy()))) await subject.destroy();
      assert.deepEqual(await contract.service.idsNamed(subject.name), [], "destroy left an object");
      for (const id of this.ids) assert.deepEqual((await contract.service.parts?.(id)) ?? [], []);
    } catch (error) {
      await subject.destroy().catch(() => undefined);
      throw new Error(`after ${this.struck.join("; ") || "no fault"}:\n${error.message}`);
    }
  }

  private async converge(verb: Verb, args) {
    const { subject } = this;
    if (!(await this.spoiled(verb, () => subject.up(args)))) await subject.up(args);
    assert.deepEqual(
      await this.note(),
      [subject.id],
      "the service does not hold exactly the object in state",
    );
    assert.equal(await subject.refresh(), "same", "the object differs from state");
    assert.equal((await subject.preview(args)).step, "same", "state differs from the program");
  }

  private async note() {
    const live = await this.contract.service.idsNamed(this.subject.name);
    for (const id of live) this.ids.add(id);
    return live;
  }

  /** Whether the operation succeeded in spite of the fault. */
  private async spoiled(verb: Verb, operation: () => Promise<unknown>) {
    const { subject, tap, fault } = this;
    const { call, seconds = 0 } = this.targets[verb] ?? {};
    const started = performance.now();
    subject.intercept = (_verb, values) =>
      withEnv(tap.env, () => {
        const moment = tap.arm(call, fault);
        if (call && kills(fault)) return callInProcess(verb, values, moment);
        forgetConnections();
        return providerFor(values.at(-1))[verb](
          ...(call && fault === "a hang" ? hurried(verb, values, seconds) : values),
        );
      });
    const error = await operation().then(
      () => undefined,
      (failure: Error) => failure,
    );
    subject.intercept = undefined;
    forgetConnections();
    // Changing the deadline above went round the SDK, so take it out of state again.
    if (subject.state) delete subject.state.outputs.__state.meta.timeouts;
    this.rehearsals[verb] = { calls: tap.calls, seconds: (performance.now() - started) / 1000 };
    tap.hangUp();
    if (tap.fired) this.struck.push(`${fault} at ${verb}'s ${call}${error ? ` (${error.message})` : ""}`);
    if (error && !fault) throw error;
    if (error)
      assert.doesNotMatch(error.message, /^$|\n\s+at |undefined|\[object|<html/, "the error is not clear");
    await this.note();
    return !error;
  }
}

/** The same call with a deadline a little past what it needs, so that a hang ends soon. */
function hurried(verb: Verb, values: unknown[], seconds: number) {
  const copy = structuredClone(values);
  const last = copy.at(-1);
  (last.__meta ?? last.__state.meta).timeouts = { [verb]: Math.ceil(seconds) + 1 };
  return copy;
}

export function survivesFaults(Class, contract: () => Contract) {
  it("converges after a fault at any call of its create, update or delete", async function () {
    this.timeout(EVERY_FAULT ? 0 : 300_000);
    const tap = await (Class.name.startsWith("Libvirt") ? LibvirtTap : HttpTap).start();
    const loaded = { ...require.cache };
    try {
      const rehearsal = new Life(Class, contract(), tap);
      await rehearsal.run();
      const seen = rehearsal.rehearsals;
      assert.ok(seen.create!.calls.length > 1, "the provider's calls did not pass through the proxy");

      // One life takes a fault in each of its three operations.
      const longest = Math.max(...VERBS.map((verb) => seen[verb]?.calls.length ?? 0));
      const all = tap.faults.flatMap((fault) =>
        Array.from({ length: longest }, (_, index) => ({ fault, index })),
      );
      const chosen = fc.subarray(all, { minLength: SAMPLED_LIVES, maxLength: SAMPLED_LIVES });
      const failures: string[] = [];
      let struck = 0;
      for (const { fault, index } of EVERY_FAULT ? all : fc.sample(chosen, { seed: SEED, numRuns: 1 })[0]) {
        if (process.env.FAULT && !new RegExp(process.env.FAULT).test(fault)) continue;
        const targets = VERBS.map((verb) => [
          verb,
          { call: seen[verb]?.calls[index], seconds: seen[verb]?.seconds },
        ]);
        const life = new Life(Class, contract(), tap, fault, Object.fromEntries(targets));
        await life.run().catch((error) => {
          failures.push(error.message);
          if (EVERY_FAULT) console.log(`${Class.name} ${error.message}`);
        });
        struck += life.struck.length;
      }
      if (EVERY_FAULT) console.log(`${Class.name}: ${struck} faults injected`);
      assert.ok(failures.length === 0, failures.join("\n\n"));
    } finally {
      tap.close();
      // Later files in this process must get the classes that the support modules already hold.
      Object.assign(require.cache, loaded);
    }
  });
}
