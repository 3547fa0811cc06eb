/** One object's create, update and delete, each of which may meet a fault and must converge after it. */
import assert from "node:assert/strict";
import { sep } from "node:path";
import { SETTLE_TIMEOUT_SECONDS } from "../../../provider/lifecycle/timeouts";
import type { Contract } from "../contract";
import { TIMEOUT_SECONDS, withDeadline } from "../deadline";
import { callInProcess } from "../provider-process";
import { providerFor } from "../providers";
import { uniqueName, withEnv } from "../scratch";
import { Subject, type Verb } from "../subject";
import { type Fault, kills, type Tap } from "./tap";

export type Plan = Partial<Record<Verb, { fault: Fault; call: string }>>;

interface Injection {
  verb: Verb;
  fault: Fault;
  call: string;
  /** What the operation then failed with. */
  error?: string;
}

const SERVICE_MODULE = new RegExp(`\\${sep}provider\\${sep}(?!lifecycle|index)`);

/** Logins and connections are kept for a run. Loading the providers again makes those calls happen again. */
export async function withNoConnections<T>(work: () => Promise<T>) {
  const unload = () => {
    const loaded = Object.entries(require.cache).filter(
      ([file]) => SERVICE_MODULE.test(file) && !file.includes("node_modules"),
    );
    for (const [file] of loaded) delete require.cache[file];
    return Object.fromEntries(loaded);
  };
  const usual = unload();
  try {
    return await work();
  } finally {
    unload();
    Object.assign(require.cache, usual);
  }
}

/** The same call, with a deadline that passes once it hangs. */
function expiringAt(hang: Promise<void>, verb: Verb, values: unknown[]) {
  const copy = structuredClone(values);
  const last = copy.at(-1);
  (last.__meta ?? last.__state.meta).timeouts = { [verb]: TIMEOUT_SECONDS };
  return withDeadline((expire) => {
    void hang.then(expire);
    return providerFor(last)[verb](...copy);
  }, SETTLE_TIMEOUT_SECONDS);
}

/** Operations on one object, each of which may meet a fault. */
export abstract class Trial {
  /** The calls that each operation made. */
  readonly calls: Partial<Record<Verb, string[]>> = {};
  readonly fired: Injection[] = [];
  /** The faults whose call was never made. */
  readonly missed: Injection[] = [];

  constructor(
    protected readonly subject: Subject,
    private readonly tap: Tap,
    protected readonly plan: Plan,
  ) {}

  async run() {
    try {
      await this.operate();
    } catch (cause) {
      await this.subject.destroy().catch(() => undefined);
      const history = this.fired.map(
        ({ fault, verb, call, error }) => `${fault} at ${verb}'s ${call}${error ? ` (${error})` : ""}`,
      );
      throw new Error(
        `${this.subject.Class.name} after ${history.join("; ") || "no fault"}:\n${cause.message}`,
      );
    }
  }

  protected abstract operate(): Promise<void>;

  /** Whether the operation succeeded in spite of the fault. */
  protected async spoiled(verb: Verb, operation: () => Promise<unknown>) {
    const { subject, tap } = this;
    const planned = this.plan[verb];
    const moment = tap.arm(planned?.call, planned?.fault);
    subject.intercept = (_verb, values) =>
      withEnv(tap.env, () => {
        if (kills(planned?.fault)) return callInProcess(verb, values, moment);
        return withNoConnections(() =>
          planned?.fault === "a hang"
            ? expiringAt(moment, verb, values)
            : providerFor(values.at(-1))[verb](...values),
        );
      });
    const error = await operation().then(
      () => undefined,
      (failure: Error) => failure,
    );
    subject.intercept = undefined;
    // Changing the deadline went round the SDK, so take it out of state again.
    if (subject.state) delete subject.state.outputs.__state.meta.timeouts;
    this.calls[verb] = tap.disarm();
    tap.hangUp();
    if (planned) (tap.fired ? this.fired : this.missed).push({ verb, ...planned, error: error?.message });
    if (error && !tap.fired) throw error;
    if (error) {
      assert.doesNotMatch(error.message, /^$|\n\s+at |undefined|\[object|<html/, "the error is not clear");
    }
    return !error;
  }
}

export class Life extends Trial {
  private readonly ids = new Set<string>();

  constructor(
    Class,
    private readonly contract: Contract,
    tap: Tap,
    plan: Plan,
  ) {
    super(new Subject(Class, uniqueName("f")), tap, plan);
  }

  protected async operate() {
    const { subject, contract } = this;
    await this.converge("create", contract.args);
    if (contract.update) {
      const { id } = subject;
      await this.converge("update", { ...contract.args, ...contract.update.args });
      assert.equal(subject.id, id, "an update replaced the object");
      await contract.update.assertApplied(id);
    }
    if (!(await this.spoiled("delete", () => subject.destroy()))) await subject.destroy();
    assert.deepEqual(await contract.service.idsNamed(subject.name), [], "destroy left an object");
    for (const id of this.ids) assert.deepEqual((await contract.service.parts?.(id)) ?? [], []);
  }

  protected override async spoiled(verb: Verb, operation: () => Promise<unknown>) {
    const succeeded = await super.spoiled(verb, operation);
    await this.note();
    return succeeded;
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
}
