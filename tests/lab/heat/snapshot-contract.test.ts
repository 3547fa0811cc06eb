import assert from "node:assert/strict";
import { HeatRemoteStack } from "../../../sdk/heat/remote-stack";
import { HeatStackSnapshot } from "../../../sdk/heat/stack-snapshot";
import { behindProxy } from "../../support/behind-proxy";
import { keepsTheContract } from "../../support/contract";
import { registrationsOf } from "../../support/program";
import { ECHO, hot, LabStack, subjects, testResource } from "./heat";

describe("with two stacks", () => {
  let stacks: LabStack[];
  before(async () => (stacks = await Promise.all([0, 1].map(() => LabStack.make({ template: ECHO })))));

  keepsTheContract(
    HeatStackSnapshot,
    () => ({
      args: { stack: stacks[0].id },
      replacement: { stack: stacks[1].id },
      badInput: { args: { stack: 7 }, path: "stack" },
      elsewhere: { args: { cloud: "lab-other" }, env: { OS_CLOUD: "lab-other" } },
      uniqueNames: false,
      labelled: false,
      service: {
        async idsNamed(prefix) {
          const all = (await Promise.all(stacks.map((stack) => stack.snapshots()))).flat();
          return all.flatMap(({ id, name }) => (name.startsWith(prefix) ? [id] : []));
        },
        async remove(id) {
          for (const stack of stacks) await stack.removeSnapshot(id);
        },
      },
    }),
    ["update", "secret", "failure"],
  );

  after(() => Promise.all(stacks.map((stack) => stack.remove())));
});

describe("HeatStackSnapshot", () => {
  const newSubject = subjects();
  const [subject, snapshot] = [newSubject(), newSubject(HeatStackSnapshot)];
  const template = (version: string) =>
    hot({
      parameters: { word: { type: "string" } },
      resources: { it: testResource({ value: { get_param: "word" } }) },
      outputs: { word: { value: { get_attr: ["it", "output"] } }, version: { value: version } },
    });
  const args = (word: string, more = {}) => ({
    template: template(word),
    parameters: { word },
    tags: ["t"],
    ...more,
  });
  const restoring = (word: string, more = {}) => args(word, { restoreSnapshotId: snapshot.id, ...more });
  const stack = () => new LabStack(subject.id);
  const restores = async () => (await stack().actions()).filter((action) => action === "RESTORE").length;

  it("takes two at once, each complete, and deletes one on destroy", async () => {
    await subject.up(args("old"));
    const other = newSubject(HeatStackSnapshot);
    await Promise.all([snapshot.up({ stack: subject.id }), other.up({ stack: subject.outputs.stackName })]);
    assert.deepEqual(
      (await stack().snapshots()).map(({ status }) => status),
      ["COMPLETE", "COMPLETE"],
    );
    await other.destroy();
    assert.deepEqual(
      (await stack().snapshots()).map(({ id }) => id),
      [snapshot.id],
    );
    assert.equal(await subject.refresh(), "same");
  });

  it("is kept when its stack is named in another way", async () => {
    assert.equal((await snapshot.preview({ stack: subject.outputs.stackName })).step, "update");
  });

  it("refuses, in the preview, to restore a snapshot that the stack does not have", async () => {
    await assert.rejects(
      subject.preview(args("old", { restoreSnapshotId: "nope" })),
      /restoreSnapshotId: .*no snapshot/,
    );
    await assert.rejects(newSubject().preview(restoring("old")), /restoreSnapshotId: a new stack/);
  });

  it("is restored, with the stack's tags kept", async () => {
    await subject.up(args("new"));
    const tags = (await stack().show()).tags.sort();
    assert.match((await subject.up(restoring("new"))).warnings, /discards/);
    assert.deepEqual(subject.outputs.outputs, { word: "old", version: "old" });
    assert.deepEqual((await stack().show()).tags.sort(), tags);
  });

  it("stands in for the program's template and parameters, and is restored only once", async () => {
    assert.equal(await subject.refresh(), "same");
    const { step, warnings } = await subject.up(restoring("newer"));
    assert.equal(step, "same");
    assert.match(warnings, /waits until restoreSnapshotId is removed/);
    await subject.up(restoring("newer", { tags: ["u"] }));
    assert.deepEqual([await stack().output("word"), await restores()], ["old", 1]);
  });

  it("has its parameters put back after drift, without another restore", async () => {
    await stack().patch({ parameters: { word: "drifted" } });
    assert.equal(await subject.refresh(), "changed");
    await subject.up(restoring("newer", { tags: ["u"] }));
    assert.deepEqual([await stack().output("word"), await restores()], ["old", 1]);
    assert.equal(await subject.refresh(), "same");
  });

  it("gives way to the program once restoreSnapshotId is removed", async () => {
    await subject.up(args("newer", { suspended: true }));
    assert.deepEqual([await stack().output("word"), await stack().output("version")], ["newer", "newer"]);
  });

  it("is not taken of a suspended stack, which could then not be resumed", async () => {
    await assert.rejects(newSubject(HeatStackSnapshot).up({ stack: subject.id }), /stack: .*Resume it first/);
    assert.equal(await stack().status(), "SUSPEND_COMPLETE");
  });

  it("is dropped from state when its stack has gone", async () => {
    await subject.destroy();
    assert.equal(await snapshot.refresh(), "gone");
  });

  it("fails, and can be dropped from state, when an update interrupts it", async () => {
    // Nothing can pause a snapshot. Heat works through a chain one resource at a time, which takes it far
    // longer than the update, sent as soon as it has accepted the snapshot.
    const link = (n: number) => [`r${n}`, { type: "OS::Heat::None", depends_on: n > 0 ? [`r${n - 1}`] : [] }];
    const busy = await LabStack.make({
      template: hot({ resources: Object.fromEntries([...Array(10).keys()].map(link)) }),
    });
    try {
      const snapshot = newSubject(HeatStackSnapshot);
      const interrupt = async (call: string, forward) => {
        if (!/^POST .*\/snapshots$/.test(call)) return undefined;
        const accepted = await forward();
        await busy.call("PATCH", "", {});
        return accepted;
      };
      const [outcome] = await behindProxy(interrupt, () =>
        Promise.allSettled([snapshot.up({ stack: busy.id })]),
      );
      const [held] = await busy.snapshots();
      // Before Heat 26, which added `action`, the snapshot goes on beside the update.
      if (!held.action) return assert.deepEqual([outcome.status, held.status], ["fulfilled", "COMPLETE"]);
      assert.match((outcome as PromiseRejectedResult).reason.message, /interrupted it/);
      assert.equal(await busy.waitUntilIdle(), "UPDATE_COMPLETE");
      assert.equal((await snapshot.preview({ stack: busy.id })).step, "replace");
      await snapshot.destroy();
      assert.match(snapshot.warnings, /stays in Heat/);
    } finally {
      await busy.remove();
    }
  });

  it("fails, and does not wait for good, when a Heat before 26 has stopped working on it", async () => {
    const idle = await LabStack.make({ template: ECHO });
    const snapshot = newSubject(HeatStackSnapshot);
    // What Zed shows after its engine was restarted during the snapshot.
    const stuck = async (call: string, forward) => {
      if (!/^GET .*\/snapshots\/.+/.test(call)) return undefined;
      const [status, body] = await forward();
      return [status, { snapshot: { ...body.snapshot, action: undefined, status: "IN_PROGRESS" } }] as never;
    };
    try {
      await behindProxy(stuck, () => assert.rejects(snapshot.up({ stack: idle.id }), /ABANDONED/));
    } finally {
      await idle.remove();
    }
  });

  it("goes where the HeatRemoteStack that it is given goes", async () => {
    const where = { cloud: "lab-other", context: { regionName: "RegionTwo" } };
    const all = await registrationsOf(
      () =>
        new HeatStackSnapshot("before", { stack: new HeatRemoteStack("app", { ...where, template: ECHO }) }),
    );
    const { cloud, context } = all.find(({ name }) => name === "before")!.inputs;
    assert.deepEqual({ cloud, context }, where);
  });
});
