import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { Front } from "../../support/front";
import { endpoint, must } from "../../support/openstack";
import { providerFor } from "../../support/providers";
import { until } from "../../support/wait";
import { ECHO, hot, LabStack, PAUSED, subjects, testResource } from "./heat";

const word = { get_param: "word" };

/** The resource `it` takes the parameter `word`, and fails when `fail` is set. */
const SWITCHED = hot({
  parameters: {
    word: { type: "string", default: "default" },
    fail: { type: "boolean", default: false },
    seconds: { type: "number", default: 0 },
  },
  resources: {
    it: testResource({
      value: word,
      fail: { get_param: "fail" },
      action_wait_secs: { update: { get_param: "seconds" } },
    }),
  },
  outputs: { word: { value: { get_attr: ["it", "output"] } } },
});

describe("HeatRemoteStack's actions", () => {
  const newStack = subjects();

  describe("on one stack", () => {
    const subject = newStack();
    const args = (parameters = {}, more = {}) => ({ template: SWITCHED, parameters, ...more });
    let stack: LabStack;

    it("creates it with rollback disabled, its timeout and its tags", async () => {
      await subject.up(args({}, { timeoutMinutes: 7, tags: ["a b", "ü"] }));
      stack = new LabStack(subject.id);
      const { disable_rollback, timeout_mins, tags } = await stack.show();
      assert.deepEqual([disable_rollback, timeout_mins], [true, 7]);
      assert.deepEqual(tags.filter((tag) => !tag.startsWith("pulumi_")).sort(), ["a b", "ü"]);
      assert.equal(subject.outputs.status, "CREATE_COMPLETE");
    });

    it("waits for an update that is running, then for its own, and shows Heat's events", async () => {
      subject.intercept = async (verb, values) => {
        await stack.call("PATCH", "", {
          parameters: { word: "theirs" },
          environment: PAUSED,
          tags: "a b,ü,theirs",
        });
        return providerFor(values.at(-1))[verb](...values);
      };
      const ours = subject.up(args({ word: "ours", seconds: 1 }, { tags: ["ü"] }));
      const waits = () => subject.said("progress").includes("waiting for UPDATE_IN_PROGRESS");
      await Promise.all([ours, until("ours waits", waits).then(() => stack.unpause())]).finally(
        () => (subject.intercept = undefined),
      );
      assert.equal(subject.outputs.outputs.word, "ours");
      assert.match(subject.said("progress"), /waiting for UPDATE_IN_PROGRESS[^]*it: UPDATE_IN_PROGRESS/);
      const { events } = await stack.call("GET", "/events?sort_dir=asc&resource_type=OS::Heat::Stack");
      assert.deepEqual(
        events.slice(2).map((event) => event.resource_status),
        ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE", "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"],
      );
    });

    it("removes its own tag and keeps someone else's", async () => {
      assert.deepEqual((await stack.show()).tags.sort(), ["theirs", "ü"]);
    });

    it("does not take a rollback for success", async () => {
      await assert.rejects(
        subject.up(args({ word: "bad", fail: true }, { disableRollback: false })),
        /UPDATE_FAILED.*Test Resource failed it[^]*Heat rolled the stack back/,
      );
      assert.equal(await stack.status(), "ROLLBACK_COMPLETE");
      assert.equal(subject.outputs.status, "ROLLBACK_COMPLETE");
    });

    it("returns a removed parameter to its default", async () => {
      await subject.up(args());
      assert.equal(await stack.output("word"), "default");
      assert.equal(await stack.status(), "UPDATE_COMPLETE");
    });

    it("suspends it, and resumes it for the length of an update", async () => {
      const before = (await stack.actions()).length;
      await subject.up(args({}, { suspended: true }));
      await subject.up(args({ word: "asleep" }, { suspended: true, checkOnRefresh: true }));
      assert.deepEqual((await stack.actions()).slice(before), ["SUSPEND", "RESUME", "UPDATE", "SUSPEND"]);
      assert.equal(await stack.output("word"), "asleep");
    });

    it("does not check it while it is suspended, which would keep it from resuming", async () => {
      assert.equal(await subject.refresh(), "same");
      assert.equal(await stack.status(), "SUSPEND_COMPLETE");
      await subject.up(args({ word: "asleep" }));
      assert.equal(await stack.status(), "RESUME_COMPLETE");
    });

    it("resumes it after someone else suspended it", async () => {
      await stack.call("POST", "/actions", { suspend: null });
      await stack.waitUntilIdle();
      assert.equal(await subject.refresh(), "changed");
      await subject.up(args({ word: "asleep" }));
      assert.equal(await stack.status(), "RESUME_COMPLETE");
    });
  });

  it("does not take the end of an update that superseded its own for success", async () => {
    const subject = newStack();
    await subject.up({ template: SWITCHED });
    const stack = new LabStack(subject.id);
    const supersede = async () => {
      await until("the update has paused", async () => {
        const { events } = await stack.call("GET", "/events?sort_dir=desc&limit=1");
        return /paused until/.test(events[0].resource_status_reason);
      });
      const environment = { resource_registry: { resources: { it: { hooks: [] } } } };
      await stack.patch({ parameters: { word: "theirs" }, environment });
    };
    const ours = subject.up({ template: SWITCHED, parameters: { word: "superseded" }, environment: PAUSED });
    await Promise.all([assert.rejects(ours, /Another action superseded this update/), supersede()]);
  });

  it("sends an update on every up with alwaysUpdate", async () => {
    const subject = newStack();
    for (let run = 0; run < 3; run++) await subject.up({ template: ECHO, alwaysUpdate: true });
    assert.equal((await subject.up({ template: ECHO })).step, "update");
    assert.deepEqual(await new LabStack(subject.id).actions(), ["CREATE", "UPDATE", "UPDATE"]);
  });

  it("updates once when the request or its reply is lost, and never trusts the last UPDATE_COMPLETE", async () => {
    const heat = await Front.before(await endpoint("orchestration"));
    const subject = newStack();
    const cloud = { name: "lab", endpointOverrides: { orchestration: heat.url } };
    const isUpdate = ({ method, path }) => method === "PUT" && !path.includes("/preview");
    try {
      await subject.up({ cloud, template: ECHO });
      for (const word of ["lose the reply", "lose the request"] as const) {
        heat.once(isUpdate, word);
        await subject.up({ cloud, template: ECHO, parameters: { word } });
        assert.equal(await new LabStack(subject.id).output("word"), word);
      }
      assert.deepEqual(
        [heat.pending, await new LabStack(subject.id).actions()],
        [0, ["CREATE", "UPDATE", "UPDATE"]],
      );

      heat.seen.length = 0;
      await subject.preview({ cloud, template: ECHO, parameters: { word: "lose the request" } });
      assert.deepEqual(heat.seen, [], "an unchanged stack's preview called Heat");
      await subject.destroy();
    } finally {
      heat.close();
    }
  });

  it("names the innermost failed resource, and updates the same stack on the next up", async () => {
    const subject = newStack();
    const args = (fail) => ({
      template: hot({ resources: { outer: { type: "child.yaml" } } }),
      files: { "child.yaml": JSON.stringify(hot({ resources: { inner: testResource({ fail }) } })) },
    });
    await assert.rejects(
      subject.up(args(true)),
      /CREATE_FAILED[^]*stack:\n {2}outer\/inner \(OS::Heat::TestResource\): .*Test Resource failed inner$/,
    );
    const { id } = subject;
    assert.equal((await subject.up(args(false))).step, "update");
    assert.equal(await new LabStack(id).status(), "UPDATE_COMPLETE");
  });

  it("does not take a create that was rolled back for success", async () => {
    const subject = newStack();
    const args = { template: SWITCHED, disableRollback: false };
    await assert.rejects(
      subject.up({ ...args, parameters: { fail: true } }),
      /CREATE_FAILED[^]*rolled the stack back/,
    );
    assert.equal(await new LabStack(subject.id).status(), "ROLLBACK_COMPLETE");
  });

  it("deletes a stack that is stuck, without waiting for it", async () => {
    const subject = newStack();
    const template = hot({ resources: { slow: testResource({ action_wait_secs: { create: -1 } }) } });
    const made = await must("orchestration", "POST", "/stacks", { stack_name: subject.name, template });
    const stack = new LabStack(made.stack.id);
    await subject.up({}, { import: stack.id });
    assert.equal(await stack.status(), "CREATE_IN_PROGRESS");
    await subject.destroy();
    assert.equal(await stack.summary(), undefined);
  });

  it("takes Heat's 400 for a failure only if the stack is not being deleted", async () => {
    const subject = newStack();
    await subject.up({ template: hot({}) });
    const stack = new LabStack(subject.id);
    const destroyRefused = (isBeingDeleted: boolean) =>
      behindProxy(
        async (call, forward) => {
          if (!call.startsWith("DELETE")) return undefined;
          if (isBeingDeleted) await forward();
          return [400, { error: { message: "The server could not comply" } }];
        },
        () => subject.destroy(),
      );
    await assert.rejects(destroyRefused(false), /400/);
    await destroyRefused(true);
    assert.equal(await stack.summary(), undefined);
  });
});
