/** Moves that fail for good reasons, and moves that someone else made. */
import assert from "node:assert/strict";
import { copyFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { RECONNECT } from "../../../provider/libvirt/transport/connections";
import { run } from "../../support/child-process";
import { assertSettled } from "../../support/domains";
import { MoveTap } from "../../support/faults/move";
import { useTwoHosts } from "../../support/migration";
import { callInProcess, KILLED } from "../../support/provider-process";
import { withEnv } from "../../support/scratch";
import type { Subject } from "../../support/subject";
import { xmlFile } from "../../support/virsh";

const RUNNING = { running: true };

describe("a move that fails", () => {
  const twoHosts = useTwoHosts();
  const { withinMs } = RECONNECT;
  let tap: MoveTap;
  beforeEach(async () => {
    RECONNECT.withinMs = 0;
    tap = await MoveTap.start();
  });
  afterEach(() => {
    RECONNECT.withinMs = withinMs;
    tap.close();
  });

  async function killAfter(call: string, vm: Subject, args) {
    const moment = tap.arm(call, "kill -9 after the service acted");
    vm.intercept = (verb, values) => callInProcess(verb, values, moment);
    await assert.rejects(vm.up(args), { message: KILLED });
    vm.intercept = undefined;
    tap.arm();
  }

  it("is undone when the link between the hosts breaks, and when it reaches its deadline", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const vm = await hosts.newVm(hosts.on(a, RUNNING));
    const run = await a.virsh("domid", vm.id);
    await a.virsh("migrate-setspeed", vm.id, "1");
    let cut: Promise<unknown> | undefined;
    vm.onMessage = (message) => void (/^migrated /.test(message) && (cut ??= b.virsh("destroy", vm.id)));
    await assert.rejects(vm.up(hosts.on(b, RUNNING)), /libvirt: .*\nThe VM stays in/s);
    await cut;
    await hosts.assertOnlyOn(a, vm.id, "running");

    await assert.rejects(
      vm.timeOut(hosts.on(b, RUNNING), /^migrated /),
      /Gave up after .*\nThe VM stays in/s,
    );
    await hosts.assertOnlyOn(a, vm.id, "running");
    assert.deepEqual([await a.virsh("domid", vm.id), b.files(), vm.outputs.uri], [run, [], a.uri]);

    await a.virsh("migrate-setspeed", vm.id, "1000");
    await vm.up(hosts.on(b, RUNNING));
    await hosts.assertHasData(b, vm.id);
  });

  for (const [host, call] of [
    ["target", "the target's finish"],
    ["source", "the target's resume"],
  ]) {
    it(`keeps the guest running while the ${host} is cut off at ${call}, and ends once it is back`, async () => {
      const hosts = await twoHosts();
      const { a, b } = hosts;
      const vm = await hosts.newVm(hosts.on(tap.source, RUNNING));
      void tap.arm(call, "a connection lost after the service acted").then(() => {
        tap.cut.add(host);
        tap.hangUp(host);
      });
      // The variable would be another way to the source.
      const cutOff = <T>(work: () => Promise<T>) => withEnv({ LIBVIRT_DEFAULT_URI: "" }, work);
      await assert.rejects(
        cutOff(() => vm.up(hosts.on(tap.target, RUNNING))),
        /The next `pulumi up` finishes or undoes the move/,
      );
      assert.equal(await (host === "target" ? a : b).stateOf(vm.id), "running");
      // State alone must be enough.
      rmSync(vm.journalDir, { recursive: true });
      if (host === "source")
        await assert.rejects(
          cutOff(() => vm.destroy()),
          /is unfinished/,
        );

      tap.cut.clear();
      await vm.up(hosts.on(tap.source, RUNNING));
      await hosts.assertOnlyOn(a, vm.id, "running");
      await hosts.assertHasData(a, vm.id);
      assert.deepEqual(b.files(), []);
    });
  }

  it("deletes nothing while the host that may have the VM is not known, and keeps a secret uri out of the journal", async () => {
    const hosts = await twoHosts("shared");
    const { a, b } = hosts;
    const on = ({ uri }) => hosts.on({ uri }, { ...RUNNING, uri: pulumi.secret(uri) });
    const vm = await hosts.newVm(on(tap.source));
    await killAfter("the source's confirm", vm, on(tap.target));
    const socket = new URL(tap.target.uri).searchParams.get("socket")!;
    await assert.rejects(run("grep", "-r", socket, vm.journalDir));

    rmSync(vm.journalDir, { recursive: true });
    await assert.rejects(vm.destroy(), /is unfinished\. The journal on this machine has no entry/);
    await assert.rejects(vm.up({ ...on(tap.source), autostart: true }), /is unfinished/);
    assert.deepEqual([await a.stateOf(vm.id), await b.stateOf(vm.id)], ["shut off", "running"]);

    await vm.up(on(tap.target));
    await hosts.assertOnlyOn(b, vm.id, "running");
    await hosts.assertHasData(b, vm.id);
    assert.ok(!vm.transcript.includes(socket));
  });

  it("keeps both copies of a stopped VM whose original was written to after a kill", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const vm = await hosts.newVm(hosts.on(tap.source));
    await killAfter("the target's define (call 3)", vm, hosts.on(tap.target));
    const [path] = vm.outputs.diskPaths;
    await run("qemu-io", "-c", "write -P 7 0 4k", path);
    await assert.rejects(vm.up(hosts.on(tap.target)), /has changed since it was copied, so it was kept/);
    await run("qemu-io", "-c", "read -P 7 0 4k", path);
    await hosts.assertHasData(b, vm.id);

    await b.virsh("undefine", vm.id);
    await vm.up(hosts.on(tap.source));
    await run("qemu-io", "-c", "read -P 7 0 4k", (await a.disksOf(vm.id))[0]);
    assert.doesNotMatch(await a.virsh("dumpxml", vm.id), /:migration/);
  });
});

describe("a VM that someone migrated by hand", () => {
  const twoHosts = useTwoHosts();
  const BY_HAND = ["migrate", "--live", "--migrateuri=tcp://127.0.0.1"];

  it("is followed with its new paths, even by default, and its old volumes are left", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const more = { ...RUNNING, onHostChange: undefined, disks: [{ image: hosts.image, clone: "full" }] };
    const vm = await hosts.newVm(hosts.on(a, more));
    const originals = a.files();
    for (const path of await a.disksOf(vm.id)) copyFileSync(path, join(b.folder, basename(path)));
    const xml = await a.virsh("dumpxml", "--migratable", vm.id);
    const edited = xmlFile(xml.replaceAll(`<source file='${a.folder}`, `<source file='${b.folder}`));
    await a.virsh(
      ...BY_HAND,
      "--persistent",
      "--undefinesource",
      "--copy-storage-all",
      `--xml=${edited}`,
      vm.id,
      b.uri,
    );
    const run = await b.virsh("domid", vm.id);

    assert.match((await vm.preview(hosts.on(b, more))).warnings, /already, and is managed there from now on/);
    assert.match((await vm.up(hosts.on(b, more))).warnings, /still has .* yours to delete/);
    assert.equal(await b.virsh("domid", vm.id), run);
    assert.ok(!(await b.virsh("dumpxml", "--inactive", vm.id)).includes(a.folder));
    await hosts.assertHasData(b, vm.id);
    await assertSettled(vm, hosts.on(b, more));
    await vm.destroy();
    assert.deepEqual([a.files(), b.files()], [originals, []]);
  });

  it("is defined on its new host and no longer on the old, if virsh was not told to do that", async () => {
    const hosts = await twoHosts("shared");
    const { a, b } = hosts;
    const vm = await hosts.newVm(hosts.on(a, RUNNING));
    await a.virsh(...BY_HAND, "--unsafe", vm.id, b.uri);
    await vm.up(hosts.on(b, RUNNING));
    await hosts.assertOnlyOn(b, vm.id, "running");
    await hosts.assertHasData(b, vm.id);
    assert.match(await b.virsh("dominfo", vm.id), /Persistent: +yes/);
  });

  it("is not guessed at while both hosts have it and neither runs it", async () => {
    const hosts = await twoHosts("shared");
    const { a, b } = hosts;
    const vm = await hosts.newVm(hosts.on(a));
    await a.virsh("migrate", "--offline", "--persistent", vm.id, b.uri);
    await assert.rejects(vm.preview(hosts.on(b)), /is on both .* cannot be told which has its latest data/);
    await a.virsh("undefine", vm.id);
    await vm.up(hosts.on(b));
    await hosts.assertOnlyOn(b, vm.id, "shut off");
  });
});
