/** Spoils each call of a resource's create, update and delete in each way, and checks that nothing is lost. */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import type { Contract } from "../contract";
import type { Verb } from "../subject";
import { HttpTap } from "./http-tap";
import { LibvirtTap } from "./libvirt-tap";
import { Life, type Plan, type Trial } from "./life";
import { unlessPassed } from "./passed";
import { EVERY_FAULT, SEED, SEED_LABEL } from "./settings";
import type { Fault, Tap } from "./tap";

type Calls = Partial<Record<Verb, string[]>>;
type RunLife = (plan: Plan) => Promise<Trial>;

/** The same seed and purpose always pick the same item. */
function pick<T>(items: T[], purpose: string) {
  return items[createHash("sha256").update(`${SEED} ${purpose}`).digest().readUInt32BE() % items.length];
}

/**
 * Each kind of fault once, at a call that the seed picks. Some calls are made only at times, such as a second
 * poll. A fault that was aimed at one in vain is aimed at another.
 */
async function sample(resource: string, faults: Fault[], calls: Calls, runLife: RunLife) {
  const waiting = new Set(faults);
  const targets = new Map(Object.entries(calls).map(([verb, list]) => [verb as Verb, new Set(list)]));
  while (waiting.size > 0) {
    const plan: Plan = {};
    for (const [verb, candidates] of targets) {
      if (waiting.size === 0) break;
      assert.ok(candidates.size > 0, `no fault fires at any call of the ${verb}`);
      const fault = pick([...waiting], `${resource} ${waiting.size}`);
      waiting.delete(fault);
      plan[verb] = { fault, call: pick([...candidates].sort(), `${resource} ${fault}`) };
    }
    for (const { verb, fault, call } of (await runLife(plan)).missed) {
      waiting.add(fault);
      targets.get(verb)!.delete(call);
    }
  }
}

/** Each kind of fault at each call. It goes on after a failure, since a sweep takes long to repeat. */
async function sweep(faults: Fault[], calls: Calls, runCase: (plan: Plan) => Promise<unknown>) {
  const failures: string[] = [];
  const longest = Math.max(...Object.values(calls).map(({ length }) => length));
  for (const fault of faults) {
    for (let index = 0; index < longest; index++) {
      const reaching = Object.entries(calls).filter(([, list]) => index < list.length);
      const plan = Object.fromEntries(reaching.map(([verb, list]) => [verb, { fault, call: list[index] }]));
      await runCase(plan).catch(({ message }) => {
        failures.push(message);
        console.log(message);
      });
    }
  }
  assert.ok(failures.length === 0, failures.join("\n\n"));
}

/** Runs a trial with no fault, and then with faults at the calls that it made. The tap is closed afterwards. */
export async function injectFaults(
  label: string,
  tap: Tap,
  newTrial: (plan: Plan) => Trial | Promise<Trial>,
) {
  const fired: Fault[] = [];
  const faultsIn = (trial: Trial) => trial.fired.map(({ fault }) => fault);
  async function runTrial(plan: Plan) {
    const trial = await newTrial(plan);
    await trial.run();
    return trial;
  }
  async function runLife(plan: Plan) {
    const trial = await runTrial(plan);
    fired.push(...faultsIn(trial));
    return trial;
  }
  async function runCase(plan: Plan) {
    fired.push(...(await unlessPassed(label, plan, () => runTrial(plan).then(faultsIn))));
  }
  try {
    const faults = tap.faults.filter((fault) => new RegExp(process.env.FAULT ?? "").test(fault));
    assert.ok(faults.length > 0, `FAULT matches none of: ${tap.faults.join(", ")}`);
    const { calls } = await runLife({});
    assert.ok(Object.values(calls)[0].length > 1, "the provider's calls did not pass through the proxy");
    await (EVERY_FAULT ? sweep(faults, calls, runCase) : sample(label, faults, calls, runLife));
    assert.deepEqual(new Set(fired), new Set(faults), "not every kind of fault fired");
    if (EVERY_FAULT) console.log(`${label}: ${fired.length} faults injected`);
  } finally {
    tap.close();
  }
}

export function survivesFaults(Class, contract: () => Contract) {
  it(`converges after each kind of fault in its create, update or delete (${SEED_LABEL})`, async function () {
    if (EVERY_FAULT) this.timeout(0);
    const tap: Tap = await (Class.name.startsWith("Libvirt") ? LibvirtTap : HttpTap).start();
    await injectFaults(Class.name, tap, (plan) => new Life(Class, contract(), tap, plan));
  });
}
