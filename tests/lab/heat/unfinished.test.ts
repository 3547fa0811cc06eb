import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { must, show } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { ECHO, hot, LabStack, PAUSED, subjects, testResource } from "./heat";

describe("a HeatRemoteStack's update that does not finish", () => {
  const subject = subjects()();
  /** `stuck` is a resource whose creation never ends. */
  const args = (word: string, onUnfinishedUpdate: string, stuck?: string) => ({
    template: hot({
      resources: stuck ? { [stuck]: testResource({ action_wait_secs: { create: -1 } }) } : {},
      outputs: { word: { value: word } },
    }),
    onUnfinishedUpdate,
  });
  let stack: LabStack;

  before(async () => {
    await subject.up(args("old", "wait"));
    stack = new LabStack(subject.id);
  });

  it("is cancelled when it times out", async () => {
    await assert.rejects(subject.timeOut(args("new", "cancel", "a"), /a: CREATE_IN_PROGRESS/), /Gave up/);
    assert.match((await stack.show()).stack_status_reason, /cancelled/i);
    assert.deepEqual([await stack.status(), subject.outputs.status], ["UPDATE_FAILED", "UPDATE_FAILED"]);
  });
});

describe("a HeatRemoteStack's interrupted update", () => {
  const subject = subjects()();
  const template = { ...ECHO, resources: { it: testResource({ value: { get_param: "word" } }) } };

  it("is rolled back by the next up, which then makes its own", async () => {
    const policy = { onUnfinishedUpdate: "rollback" };
    await subject.up({ template, ...policy });
    const stack = new LabStack(subject.id);
    const paused = { template, parameters: { word: "paused" }, environment: PAUSED };
    await subject.crash({ ...paused, ...policy }, /it: CREATE_COMPLETE/);
    assert.equal(await stack.status(), "UPDATE_IN_PROGRESS");
    const { warnings } = await subject.up({ template, parameters: { word: "next" }, ...policy });
    assert.match(warnings, /was cancelled, which left the stack in ROLLBACK_COMPLETE/);
    assert.deepEqual(await stack.actions(), ["CREATE", "UPDATE", "ROLLBACK", "UPDATE"]);
    assert.equal(await stack.output("word"), "next");
  });
});

describe("a HeatRemoteStack with a port in it", () => {
  const newStack = subjects();
  const withPort = (name: string) => ({
    template: hot({
      resources: { port: { type: "OS::Neutron::Port", properties: { name, network: "isolated" } } },
      outputs: { id: { value: { get_resource: "port" } } },
    }),
  });

  it("puts back, with converge, what was changed behind Heat's back", async () => {
    const [subject, name] = [newStack(), uniqueName("port")];
    await subject.up(withPort(name));
    const route = `/ports/${subject.outputs.outputs.id}`;
    await must("network", "PUT", route, { port: { name: "renamed" } });
    await subject.up({ ...withPort(name), alwaysUpdate: true });
    assert.equal((await show("network", route)).port.name, "renamed");
    assert.match((await subject.up({ ...withPort(name), converge: true })).warnings, /With converge/);
    assert.equal((await show("network", route)).port.name, name);
  });
});

describe("a HeatRemoteStack that is to be abandoned", () => {
  const newStack = subjects();

  it("fails the preview where the cloud does not allow that", () =>
    assert.rejects(
      newStack().preview({ template: ECHO, onDelete: "abandon" }),
      /onDelete: .*enable_stack_abandon/,
    ));

  it("is kept whole if the cloud has stopped allowing it, and else leaves its resources", async () => {
    const subject = newStack();
    // RegionTwo has no Neutron. Deleting this resource would never end, so the stack can only go without it.
    const resources = { it: testResource({ action_wait_secs: { delete: -1 } }) };
    await subject.up({ region: "RegionTwo", template: hot({ resources }), onDelete: "abandon" });
    const stack = new LabStack(subject.id, { region: "RegionTwo" });
    const refuse = (call: string) =>
      call.endsWith("/abandon")
        ? ([400, { error: { message: "Stack Abandon is not supported." } }] as never)
        : undefined;
    await behindProxy(refuse, () => assert.rejects(subject.destroy(), /onDelete: .*not supported/));
    assert.equal(await stack.status(), "CREATE_COMPLETE");
    await subject.destroy();
    assert.equal(await stack.summary(), undefined);
  });
});
