/** Edits, outside changes and failures in a random order must end with the service matching the program. */
import assert from "node:assert/strict";
import fc from "fast-check";
import type { Contract } from "../contract";
import { uniqueName } from "../scratch";
import { Subject } from "../subject";
import { EVERY_FAULT, SEED, SEED_LABEL } from "./settings";

const EVENTS = ["edit", "replace", "drift", "vanish", "refresh", "fail", "lose the engine"] as const;

async function live(Class, contract: Contract, events: (typeof EVENTS)[number][]) {
  const subject = new Subject(Class, uniqueName("r"));
  const { service, update, failure, replacement } = contract;
  let [edited, replaced] = [false, false];
  const program = () => ({ ...contract.args, ...(edited && update?.args), ...(replaced && replacement) });
  const exists = async () => (await service.idsNamed(subject.name)).includes(subject.state?.id ?? "");
  const healthy = async () => (await exists()) && !subject.state!.outputs.__state.failure;
  // These runs may fail, for instance on an object that has vanished. What counts is how it all ends.
  const tryUp = (args) => subject.up(args).catch(() => undefined);

  try {
    await subject.up(program());
    for (const event of events) {
      if (event === "edit") edited = !edited;
      if (event === "replace" || event === "lose the engine") replaced = !replaced;
      subject.engineIsAlive = event !== "lose the engine";
      if (event === "drift" && (await healthy())) await update?.drift(subject.id);
      else if (event === "vanish" && (await exists())) await service.remove(subject.id);
      else if (event === "refresh" && subject.state) await subject.refresh();
      else if (event === "fail") await tryUp({ ...contract.args, ...failure?.args });
      else if (event !== "drift" && event !== "vanish") await tryUp(program());
      // Pulumi tells of an interrupted run, and it is run again before the program changes any further.
      subject.engineIsAlive = true;
      if (event === "lose the engine") await tryUp(program());
    }

    edited = true;
    if (subject.state) await subject.refresh();
    await subject.up(program());
    assert.deepEqual(await service.idsNamed(subject.name), [subject.id]);
    await update?.assertApplied(subject.id);
    assert.equal(await subject.refresh(), "same");
    assert.equal((await subject.preview(program())).step, "same");
  } finally {
    await subject.destroy();
  }
}

export function survivesSequences(Class, contract: () => Contract, sampledRuns: number) {
  it(`converges after edits, drift and failures in a random order (${SEED_LABEL})`, async function () {
    if (EVERY_FAULT) this.timeout(0);
    const sequences = fc.array(fc.constantFrom(...EVENTS), { minLength: 3, maxLength: 6 });
    const numRuns = sampledRuns * (EVERY_FAULT ? 8 : 1);
    const property = fc.asyncProperty(sequences, (events) => live(Class, contract(), events));
    await fc.assert(property, { seed: SEED, numRuns, endOnFailure: true, includeErrorInReport: true });
  });
}
