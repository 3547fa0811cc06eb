import assert from "node:assert/strict";
import { must, show } from "../../support/openstack";
import { until } from "../../support/wait";
import { hot, LabStack, subjects } from "./heat";

describe("HeatRemoteStack's health", () => {
  const subject = subjects()();
  const template = hot({
    resources: { disk: { type: "OS::Cinder::Volume", properties: { size: 1 } } },
    outputs: { disk: { value: { get_resource: "disk" } } },
  });
  const args = { template, checkOnRefresh: true };
  const stack = () => new LabStack(subject.id);
  const disk = () => `/volumes/${subject.outputs.outputs.disk}`;

  async function remove(path: string) {
    await must("volume", "DELETE", path);
    await until(`${path} has gone`, async () => !(await show("volume", path)));
  }

  it("runs Heat's check on a refresh, and only when asked to", async () => {
    await subject.up({ template });
    await subject.refresh();
    await subject.up(args);
    assert.deepEqual(await stack().actions(), ["CREATE"]);
    assert.equal(await subject.refresh(), "same");
    assert.deepEqual(await stack().actions(), ["CREATE", "CHECK"]);
  });

  it("previews a failed check as an update, with the reason, without checking again", async () => {
    await remove(disk());
    assert.equal(await subject.refresh(), "changed");
    const { step, warnings } = await subject.preview(args);
    assert.equal(step, "update");
    assert.match(warnings, /will be repaired: CHECK_FAILED.*could not be found/);
    assert.match(warnings, /will be replaced: disk \(OS::Cinder::Volume\)/);
    assert.deepEqual(await stack().actions(), ["CREATE", "CHECK", "CHECK"]);
  });

  it("repairs it with that update", async () => {
    const { id } = subject;
    await subject.up(args);
    assert.equal(subject.id, id);
    await must("volume", "GET", disk());
  });

  it("replaces the stack instead with onCheckFailed: replace", async () => {
    const old = stack();
    await remove(disk());
    await subject.refresh();
    const { step, warnings } = await subject.up({ ...args, onCheckFailed: "replace" });
    assert.equal(step, "replace");
    assert.match(warnings, /will be replaced: CHECK_FAILED[^]*destroys every resource/);
    assert.equal(await old.summary(), undefined);
    assert.equal(await stack().status(), "CREATE_COMPLETE");
  });

  it("reports DELETE_FAILED with its cause, and deletes the stack once that is gone", async () => {
    const doomed = stack();
    const body = { snapshot: { volume_id: subject.outputs.outputs.disk } };
    const obstacle = `/snapshots/${(await must("volume", "POST", "/snapshots", body)).snapshot.id}`;
    await until(
      "the volume has a snapshot",
      async () => (await show("volume", obstacle)).snapshot.status === "available",
    );
    try {
      await assert.rejects(subject.destroy(), /DELETE_FAILED[^]*disk \(OS::Cinder::Volume\): .*snapshots/);
      await subject.refresh();
      assert.equal((await subject.preview(args)).step, "replace");
    } finally {
      await remove(obstacle);
    }
    await subject.destroy();
    assert.equal(await doomed.summary(), undefined);
  });
});
