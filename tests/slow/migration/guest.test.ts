/** What a guest sees of a move. */
import assert from "node:assert/strict";
import { Guest } from "../../support/guest";
import { useTwoHosts } from "../../support/migration";
import { labSetting } from "../../support/scratch";
import { until } from "../../support/wait";

/** Each record is on the disk before the next is written. */
const WRITER = `i=0; until [ -e /run/stop ]; do i=$((i + 1)); echo $i >> /records; sync; echo $i >> /run/written; sleep 0.05; done
touch /run/stopped`;

describe("a guest that is moved while it writes", () => {
  const twoHosts = useTwoHosts();

  it("loses none of its numbered records, and keeps its uptime", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const more = {
      running: true,
      memoryMiB: 128,
      seed: false,
      disks: [{ image: labSetting("LAB_TINY_IMAGE") }],
      nics: [{ network: "default" }],
      waitFor: "address",
    };
    const vm = hosts.subject();
    await vm.up(hosts.on(a, more));
    const [before, after] = [new Guest(vm.id, a.uri), new Guest(vm.id, b.uri)];
    const lastWritten = async (guest: Guest) =>
      Number((await guest.read("/run/written")).trim().split("\n").at(-1));
    const bootOf = async (guest: Guest) => ({
      id: await guest.read("/proc/sys/kernel/random/boot_id"),
      uptime: parseFloat(await guest.read("/proc/uptime")),
    });
    await before.waitForAgent();
    await before.run(`touch /run/written; (${WRITER}) > /dev/null 2>&1 &`);
    await until("the guest writes", async () => (await lastWritten(before)) > 0);
    // Slow enough for the guest to write while its disk and its memory are on their way.
    await a.virsh("migrate-setspeed", vm.id, "20");
    const [boot, writtenBefore] = [await bootOf(before), await lastWritten(before)];

    await vm.up(hosts.on({ uri: labSetting("LAB_LIBVIRT_TLS_URI") }, more));
    assert.match(vm.said("progress"), /^migrated [\d.]+ \w+ of .*%/m);
    await hosts.assertOnlyOn(b, vm.id, "running");
    await after.waitForAgent();
    const [sameBoot, writtenAfter] = [await bootOf(after), await lastWritten(after)];
    assert.equal(sameBoot.id, boot.id);
    assert.ok(sameBoot.uptime > boot.uptime && writtenAfter > writtenBefore);
    await until("the guest goes on writing", async () => (await lastWritten(after)) > writtenAfter);
    await after.run("touch /run/stop; until [ -e /run/stopped ]; do sleep 0.1; done");
    const count = await lastWritten(after);

    // A new boot has nothing but the disk to read them from.
    await b.virsh("destroy", vm.id);
    await b.virsh("start", vm.id);
    await after.waitForAgent();
    const records = (await after.read("/records")).trim().split("\n").map(Number);
    assert.deepEqual(
      records,
      Array.from({ length: count }, (_, index) => index + 1),
    );
    await vm.destroy();
  });
});
