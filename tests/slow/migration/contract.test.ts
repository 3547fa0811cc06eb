/** The fault sweep of a move, and the faults at the steps that decide it. */
import { EVERY_FAULT, SEED, SEED_LABEL } from "../../support/faults/settings";
import { MoveTap, MoveTrial, type Scenario, SEQUELS } from "../../support/faults/move";
import { injectFaults } from "../../support/faults/sweep";
import type { Fault } from "../../support/faults/tap";
import assert from "node:assert/strict";

const KINDS: Record<string, Omit<Scenario, "sequel">> = {
  "a running VM": { storage: "copied", running: true },
  "a running VM on shared storage": { storage: "shared", running: true },
  "a stopped VM": { storage: "copied", running: false },
};

describe("a move on a bad day", () => {
  for (const [name, kind] of Object.entries(KINDS)) {
    it(`leaves exactly one of ${name}, with its data, after each kind of fault (${SEED_LABEL})`, async function () {
      if (EVERY_FAULT) this.timeout(0);
      const tap = await MoveTap.start();
      let count = SEED;
      await injectFaults(`The move of ${name}`, tap, (plan) => {
        return new MoveTrial(tap, plan, { ...kind, sequel: SEQUELS[count++ % SEQUELS.length] });
      });
    });
  }

  const killed: Fault = "kill -9 after the service acted";
  const cases: [keyof typeof KINDS, string, Scenario["sequel"]][] = [
    ["a running VM", "the source's perform", "goes back"],
    ["a running VM", "the target's finish", "goes on without the journal"],
    ["a running VM", "the target's define (call 3)", "goes back"],
    ["a running VM", "the source's undefine", "destroys"],
    ["a running VM on shared storage", "the target's finish", "goes back"],
    ["a running VM on shared storage", "the target's resume", "goes on"],
    ["a stopped VM", "the target's define (call 3)", "goes on without the journal"],
  ];
  for (const [name, call, sequel] of cases) {
    it(`keeps ${name} that is killed after ${call}, if the user ${sequel}`, async () => {
      const tap = await MoveTap.start();
      const trial = new MoveTrial(tap, { update: { fault: killed, call } }, { ...KINDS[name], sequel });
      await trial.run().finally(() => tap.close());
      assert.equal(trial.fired.length, 1);
    });
  }
});
