import assert from "node:assert/strict";
import { definedXml, IDLE, memoryMiBIn, runOf, useDomains } from "../../support/domains";
import { TIMEOUT, withDeadline } from "../../support/deadline";
import { uniqueName } from "../../support/scratch";
import type { Subject } from "../../support/subject";
import { until } from "../../support/wait";
import { virsh } from "../../support/virsh";

const saying = (vm: Subject, pattern: RegExp) =>
  until(`${vm.name} says ${pattern}`, async () => pattern.test(vm.said("progress")));

describe("VMs in a rollout", () => {
  const newVm = useDomains();

  it("go as many at a time as it allows, hold up no create or live change, and stop at a failure", async () => {
    const args = {
      ...IDLE,
      nics: [{ network: "default" }],
      rollout: { group: uniqueName("g"), maxUnavailable: 2 },
    };
    const [first, second, restarted, replaced, live, added] = Array.from({ length: 6 }, () => newVm());
    const named = { ...args, name: replaced.name };
    await Promise.all([first, second, restarted, live].map((vm) => vm.up(args)).concat(replaced.up(named)));
    const runs = () => Promise.all([restarted, replaced, live].map(({ id }) => runOf(id)));
    const before = await runs();

    await withDeadline(async (expire) => {
      // With no guest, these two never become ready.
      const neverReady = { ...args, memoryMiB: 96, waitFor: "ssh" };
      const failures = [first, second].map((vm) =>
        assert.rejects(vm.up(neverReady, { customTimeouts: { update: TIMEOUT } }), /Gave up/),
      );
      await Promise.all([first, second].map((vm) => saying(vm, /waiting for (an address|SSH)/)));

      const stopped = /The rollout has stopped, since vm\S+ failed\. This VM was not taken down/;
      failures.push(
        assert.rejects(restarted.up({ ...args, memoryMiB: 96 }), stopped),
        assert.rejects(replaced.up(named, { replace: true, deleteBeforeReplace: true }), stopped),
      );
      await Promise.all([restarted, replaced].map((vm) => saying(vm, /waiting its turn after vm\S+, vm/)));
      await Promise.all([added.up(args), live.up({ ...args, cpuset: "0" })]);
      assert.match(await virsh("dumpxml", live.id), /cpuset='0'/);
      expire();
      await Promise.all(failures);
    });
    assert.deepEqual(await runs(), before);
    assert.equal(memoryMiBIn(await definedXml(restarted.id)), 64);
  });
});
