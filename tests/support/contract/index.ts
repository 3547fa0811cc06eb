/** The lifecycle contract of docs/lifecycle.md, as tests that every resource runs against its real service. */
import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { survivesSequences } from "../faults/sequences";
import { survivesFaults } from "../faults/sweep";
import { uniqueName } from "../scratch";
import { Subject } from "../subject";
import { survivesCrashes } from "./crashes";
import { livesItsLife } from "./life";
import { previewsTruly } from "./preview";
import { keepsSecrets } from "./secrets";

export type Args = Record<string, unknown>;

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

/** What each part of the contract's tests is given. */
export interface Suite {
  Class;
  /** Only once the tests run. */
  contract(): Contract;
  /** The optional parts of the contract that this resource cannot have. A toy has no `client`. */
  lacks: ("update" | "secret" | "failure" | "client")[];
  /** It is destroyed after the tests. */
  newSubject(name?: string): Subject;
  /** The contract's arguments, with these changes. */
  args(...changes: (Args | undefined)[]): Args;
  /** The ids that the service has for a subject. */
  live(subject: Subject): Promise<string[]>;
}

export function keepsTheContract(
  Class,
  describeResource: () => Contract | Promise<Contract>,
  lacks: Suite["lacks"] = [],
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

    const suite = { Class, contract: () => contract, lacks, newSubject, args, live };
    previewsTruly(suite);
    livesItsLife(suite);
    survivesCrashes(suite);
    keepsSecrets(suite);

    describe("on a bad day", () => {
      // The toy has no service to put a proxy in front of, but can afford many more sequences.
      const isToy = Class.name === "Toy";
      if (!isToy) survivesFaults(Class, () => contract);
      survivesSequences(Class, () => contract, isToy ? 15 : 1);
    });
  });
}
