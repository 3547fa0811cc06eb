/** A move between hosts that share a real Ceph: `npm run test:ceph`. */
import assert from "node:assert/strict";
import { LibvirtPool } from "../../sdk";
import { run } from "../support/child-process";
import { assertSettled } from "../support/domains";
import { useTwoHosts } from "../support/migration";
import { labSetting, uniqueName } from "../support/scratch";
import { Subject } from "../support/subject";

describe("a VM whose disks are in Ceph", () => {
  const twoHosts = useTwoHosts();

  it("moves with its disks in place, and logs in with its new host's secret", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const [name, username] = [uniqueName("vms"), uniqueName("libvirt")];
    await run("ceph", "osd", "pool", "create", name);
    await run("rbd", "pool", "init", name);
    const rights = ["mon", "profile rbd", "osd", `profile rbd pool=${name}`];
    const key = await run("ceph", "auth", "get-or-create-key", `client.${username}`, ...rights);
    const source = { name, hosts: [labSetting("LAB_CEPH_MONITOR")], username, key };
    const [vm, here, there] = [hosts.subject(), new Subject(LibvirtPool), new Subject(LibvirtPool)];
    try {
      await here.up({ uri: a.uri, type: "rbd", source });
      await there.up({ uri: b.uri, type: "rbd", source });
      const on = (side, pool: Subject, running: boolean) =>
        hosts.on(side, { pool: pool.outputs.name, running });
      await vm.up(on(a, here, true));
      const [{ diskPaths }, images] = [vm.outputs, await run("rbd", "ls", name)];
      await assert.rejects(
        vm.preview(hosts.on(b, { running: true })),
        /is in Ceph, and its pool on .* is not that one/,
      );

      await vm.up(on(b, there, true));
      assert.deepEqual([await a.stateOf(vm.id), await b.stateOf(vm.id)], [undefined, "running"]);
      assert.doesNotMatch(vm.said("progress"), /^starting$/m);
      assert.ok((await b.virsh("dumpxml", vm.id)).includes(there.outputs.secretUuid));
      await assertSettled(vm, on(b, there, true));

      await vm.up(on(b, there, false));
      await vm.up(on(a, here, true));
      assert.deepEqual([await a.stateOf(vm.id), await b.stateOf(vm.id)], ["running", undefined]);
      assert.deepEqual([vm.outputs.diskPaths, await run("rbd", "ls", name)], [diskPaths, images]);
    } finally {
      for (const subject of [vm, here, there]) await subject.destroy();
    }
    assert.equal(await run("rbd", "ls", name), "");
  });
});
