/**
 * One resource in a stack of its own, driven through the real SDK class and the real provider in the order
 * that Pulumi's engine uses. It saves the seconds that each `pulumi` call costs; tests/cli holds that order
 * to the real engine.
 */
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { type Engine, useEngine } from "../../provider/lifecycle/engine";
import { dropSavedEntries } from "../../provider/lifecycle/journal-files";
import { UNKNOWN } from "../../provider/lifecycle/paths";
import type { ResourceOptions } from "../../sdk/core/resource";
import { isUnknown, valueWithUnknowns } from "../../sdk/core/pulumi-internals";
import { TIMEOUT, withDeadline } from "./deadline";
import { registrationsOf, type Setting } from "./program";
import { callInProcess, KILLED } from "./provider-process";
import { providerFor } from "./providers";
import { scratchFolder, uniqueName } from "./scratch";
import { inClear, revealed, sendable } from "./wire";

export { unknown } from "./program";

export interface Outcome {
  step: "create" | "same" | "update" | "replace";
  /** The inputs that force the replacement. */
  replaces: string[];
  deleteFirst: boolean;
  /** All of this run's warnings, one a line. */
  warnings: string;
}

/** `replace: true` is `pulumi up --replace`. */
export type Options = ResourceOptions & { replace?: boolean };

export type Verb = "create" | "update" | "delete";

/** Where the provider does not say, the engine compares the inputs. */
const hasChanges = (said: boolean | undefined, olds, news) =>
  said ?? !isDeepStrictEqual(revealed(olds), revealed(news));

const engines = new AsyncLocalStorage<Engine>();
useEngine(() => engines.getStore()!);

export class Subject {
  /** What the engine would store, with secrets still wrapped. */
  state?: { id: string; inputs; outputs; failed?: boolean };
  /** What the last run said. */
  messages: { severity: string; message: string }[] = [];
  /** Every message, error and state so far, as it could be read without the passphrase. */
  transcript = "";
  /** Set it to false to have the CLI die while the provider lives on. */
  engineIsAlive = true;
  /** Set it to false to have the program die between the engine's saving a result and its hearing of it. */
  programIsAlive = true;
  private savesResults = true;
  journalDir = scratchFolder();
  /** Hears each message as it is said. */
  onMessage?: (message: string) => void;
  /** Runs the calls that change something, in place of the provider. */
  intercept?: (verb: Verb, values: unknown[]) => Promise<unknown>;

  constructor(
    readonly Class,
    public name = uniqueName("t"),
    public setting: Setting = {},
  ) {}

  get id(): string {
    assert.ok(this.state, "the resource is not in state");
    return this.state.id;
  }

  get outputs() {
    return revealed(this.state?.outputs);
  }

  get warnings() {
    return this.said("warning");
  }

  said(severity: "warning" | "info" | "progress") {
    return this.messages.flatMap((one) => (one.severity === severity ? [one.message] : [])).join("\n");
  }

  /** Rejects with the reasons if `check` fails, or `diff` refuses. */
  preview(args, options: Options = {}): Promise<Outcome> {
    return this.run(async () => (await this.plan(args, options)).outcome);
  }

  /** The outputs that a dependent knows in the preview of these arguments, and which of them are secret. */
  knownInPreview(args, options: Options = {}) {
    return this.run(async () => {
      const { inputs, outcome } = await this.plan(args, options);
      const old = this.state!;
      const id = ["same", "update"].includes(outcome.step) ? old.id : undefined;
      const mocks = {
        newResource: () => ({ id, state: outcome.step === "same" ? old.outputs : inputs }),
        call: () => ({ outputs: { [old.outputs.__state.meta.urn]: { outputs: old.outputs } } }),
      };
      const [values, secrets] = [{}, [] as string[]];
      const read = async (resource, name: string) => {
        const value = await valueWithUnknowns(resource[name]);
        if (!(await resource[name].isKnown) && (value === undefined || isUnknown(value))) return;
        values[name] = value;
        if (await pulumi.isSecret(resource[name])) secrets.push(name);
      };
      await this.register(async () => {
        const resource = new this.Class(this.name, args, options);
        const names = Object.keys(resource).filter((name) => pulumi.Output.isInstance(resource[name]));
        await Promise.all(
          names.filter((name) => !/^(__|urn$|id$)/.test(name)).map((name) => read(resource, name)),
        );
      }, mocks);
      return { step: outcome.step, values, secrets };
    });
  }

  /** The warnings when the engine asks whether these inputs' coming from a deleted resource replaces this one. */
  asDependent(inputs: string[]) {
    return this.run(async () => {
      const unknowns = Object.fromEntries(inputs.map((name) => [name, UNKNOWN]));
      const news = { ...revealed(this.state!.inputs), ...unknowns };
      await providerFor(news).diff(this.id, this.outputs, news);
      return this.warnings;
    });
  }

  /** Runs an `up` that is killed after the provider's reply, before the engine has saved it. */
  async loseResult(args, options: Options = {}) {
    this.savesResults = false;
    try {
      await assert.rejects(this.up(args, options), { message: KILLED });
    } finally {
      this.savesResults = true;
      this.ageJournal();
    }
  }

  /** Skips the ten seconds after which what a dead run left in the journal counts as abandoned. */
  ageJournal() {
    for (const file of readdirSync(this.journalDir)) utimesSync(join(this.journalDir, file), 0, 0);
  }

  /** Rejects if a step fails, leaving `state` as the engine would. */
  up(args, options: Options = {}): Promise<Outcome> {
    return this.run(async () => {
      const { provider, inputs, outcome } = await this.plan(args, options);
      const old = this.state!;
      if (outcome.step === "same") old.inputs = inputs;
      else if (outcome.step === "update") {
        const updating = this.call(provider, "update", old.id, revealed(old.outputs), revealed(inputs));
        await this.record(
          inputs,
          updating.then(({ outs }) => ({ id: old.id, outs })),
        );
      } else {
        if (outcome.deleteFirst) await this.remove(provider, old);
        try {
          await this.record(inputs, this.call(provider, "create", revealed(inputs)));
        } finally {
          // The engine keeps a replaced object until its successor is whole; tests should not leak it.
          if (old && !outcome.deleteFirst && this.state !== old) await this.remove(provider, old);
        }
      }
      return { ...outcome, warnings: this.warnings };
    });
  }

  refresh(): Promise<"same" | "changed" | "gone"> {
    return this.run(async () => {
      const old = this.state!;
      const provider = providerFor(old.outputs);
      const { id, props, inputs } = await provider.read(old.id, revealed(old.outputs));
      this.state = undefined;
      if (!id) return "gone";
      const { __provider } = old.outputs;
      this.state = sendable({ id, inputs: { ...inputs, __provider }, outputs: { ...props, __provider } });
      const { changes } = await provider.diff(id, this.outputs, revealed(old.inputs));
      return hasChanges(changes, this.state!.inputs, old.inputs) ? "changed" : "same";
    });
  }

  /** Does nothing if the resource is not in state, so it is safe in `after` and `finally`. */
  destroy(): Promise<void> {
    return this.run(async () => this.state && this.remove(providerFor(this.state.outputs), this.state));
  }

  /** The class's `get`: the object's id and outputs. `state` is not touched. */
  get(reference: string, where = {}) {
    return this.run(async () => {
      const { id, inputs } = await this.register(() => this.Class.get(this.name, reference, where));
      const found = await providerFor(inputs).read(id!, revealed(inputs));
      this.transcript += inClear(found);
      return { ...revealed(sendable(found.props)), id: found.id };
    });
  }

  /** Runs an `up` whose deadline passes at its first message that matches `at`. */
  timeOut(args, at: RegExp) {
    return this.expiringAt(at, () => this.up(args, { customTimeouts: { create: TIMEOUT, update: TIMEOUT } }));
  }

  /** The same for any operation, whose timeout must be `TIMEOUT`. */
  async expiringAt<T>(at: RegExp, operation: () => Promise<T>) {
    try {
      return await withDeadline((expire) => {
        this.onMessage = (message) => {
          if (!at.test(message)) return;
          this.onMessage = undefined;
          expire();
        };
        return operation();
      });
    } finally {
      this.onMessage = undefined;
    }
  }

  /** Runs an `up` whose provider is killed at its first message that matches `at`. */
  async crash(args, at = /^made /) {
    this.intercept = (verb, values) => callInProcess(verb, values, at);
    try {
      await assert.rejects(this.up(args), { message: KILLED });
    } finally {
      this.intercept = undefined;
    }
  }

  private async call(provider, verb: Verb, ...values: unknown[]) {
    try {
      return await (this.intercept ? this.intercept(verb, values) : provider[verb](...values));
    } catch (error) {
      if (error.message === KILLED) this.ageJournal();
      throw error;
    }
  }

  private async register(program: () => unknown, mocks?) {
    const config = { "private-cloud:journalDir": this.journalDir, ...this.setting.config };
    const all = await registrationsOf(program, { ...this.setting, config, mocks });
    return all.find(({ type }) => type.includes("/private-cloud:"))!;
  }

  private async plan(args, { replace, ...options }: Options) {
    const goal = await this.register(() => new this.Class(this.name, args, options));
    const provider = providerFor(goal.inputs);
    // The engine puts the old value of an ignored input back, still secret if it was.
    for (const name of (this.state && !replace && goal.ignoreChanges) || []) {
      if (name in this.state!.inputs) goal.inputs[name] = this.state!.inputs[name];
      else delete goal.inputs[name];
    }
    const check = async (olds) => {
      const { inputs, failures = [] } = await provider.check(revealed(olds), revealed(goal.inputs));
      if (failures.length > 0) throw new Error(failures.map(({ reason }) => reason).join("\n"));
      return sendable(inputs);
    };
    const old = this.state;
    let inputs = await check(old && !replace ? old.inputs : {});
    const diff = old && !replace ? await provider.diff(old.id, this.outputs, revealed(inputs)) : {};
    const replaces = (old && hasChanges(diff.changes, old.inputs, inputs) && diff.replaces) || [];
    if (replaces.length > 0) inputs = await check({});

    let step: Outcome["step"] = diff.changes || old?.failed ? "update" : "same";
    if (!old) step = "create";
    else if (replace || replaces.length > 0) step = "replace";
    const deleteFirst = step === "replace" && (goal.deleteBeforeReplace ?? diff.deleteBeforeReplace ?? false);
    return { provider, inputs, outcome: { step, replaces, deleteFirst, warnings: this.warnings } };
  }

  private async record(inputs, result: Promise<{ id: string; outs? }>) {
    try {
      const { id, outs } = await result;
      if (!this.savesResults) throw new Error(KILLED);
      this.state = { id, inputs, outputs: sendable({ ...outs, __provider: inputs.__provider }) };
      const { place, ...stored } = this.outputs.__state;
      if (this.programIsAlive) dropSavedEntries({ ...stored, id, location: place });
    } catch (error) {
      if (error.id && !this.savesResults) throw new Error(KILLED);
      if (error.id) this.state = { id: error.id, inputs, outputs: sendable(error.properties), failed: true };
      throw error;
    }
  }

  private async remove(provider, state) {
    await this.call(provider, "delete", state.id, revealed(state.outputs));
    if (this.state === state) this.state = undefined;
  }

  private async run<T>(work: () => Promise<T>): Promise<T> {
    this.messages = [];
    const log = async (_urn, severity, message) => {
      if (!this.engineIsAlive) throw new Error("connection refused");
      this.messages.push({ severity, message });
      this.onMessage?.(message);
    };
    try {
      return await engines.run({ log }, work);
    } catch (error) {
      this.transcript += `${error.message}\n${error.stack}\n`;
      // The provider's errors carry no stack trace, which would leave a test's failure without its line.
      throw error.code === "ERR_ASSERTION" ? error : new Error(error.message);
    } finally {
      this.transcript += `${inClear(this.messages)}\n${inClear(this.state)}\n`;
    }
  }
}
