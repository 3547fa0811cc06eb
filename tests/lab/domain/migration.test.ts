/** The usual moves. tests/slow/migration has guests, firmware, refusals and faults. */
import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { assertSettled } from "../../support/domains";
import { useTwoHosts } from "../../support/migration";
import { imageInfo } from "../../support/virsh";

describe("a VM whose uri reaches another host", () => {
  const twoHosts = useTwoHosts();

  it("moves while it is off, with the base image sent once, unless the default refuses that", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const [first, second] = [await hosts.newVm(hosts.on(a)), await hosts.newVm(hosts.on(a))];
    const { id } = first;
    await assert.rejects(first.preview(hosts.on(b, { onHostChange: undefined })), ({ message }) => {
      assert.match(message, /settings now reach .*onHostChange: "migrate".*replaceOnChanges.*destroys/);
      return message.includes(first.outputs.diskPaths[0]);
    });
    const { step, warnings } = await first.preview(hosts.on(b));
    assert.deepEqual([step, b.files(), await b.stateOf(id)], ["update", [], undefined]);
    assert.match(warnings, /will be moved to .* while it is off.* 2\.\d MiB will be copied/);

    await first.up(hosts.on(b));
    assert.equal(first.id, id);
    await hosts.assertOnlyOn(b, id, "shut off");
    await hosts.assertHasData(b, id);
    assert.match(first.said("progress"), /uploaded/);
    await assertSettled(first, hosts.on(b));
    assert.deepEqual(readdirSync(first.journalDir), []);

    const base = (await imageInfo(first.outputs.diskPaths[0]))["backing-filename"];
    assert.ok(base.startsWith(join(b.folder, "pulumi-base-")), base);
    const sentAt = statSync(base).mtimeMs;
    await second.up(hosts.on(b));
    await hosts.assertHasData(b, second.id);
    assert.deepEqual([statSync(base).mtimeMs, a.files()], [sentAt, []]);

    for (const vm of [first, second]) await vm.destroy();
    assert.deepEqual(b.files(), []);
  });

  for (const storage of ["copied", "shared"] as const) {
    it(`moves while it runs, and back, with ${storage} storage`, async () => {
      const hosts = await twoHosts(storage);
      const { a, b } = hosts;
      const more = { running: true, autostart: true, nics: [{ network: "default" }] };
      const vm = await hosts.newVm(hosts.on(a, more));
      const { id, outputs } = vm;
      const { values } = await vm.knownInPreview(hosts.on(b, more));
      assert.deepEqual([values.name, values.macs, values.diskPaths], [outputs.name, outputs.macs, undefined]);
      const { ino } = statSync(outputs.diskPaths[0]);

      for (const side of [b, a]) {
        await vm.up(hosts.on(side, more));
        await hosts.assertOnlyOn(side, id, "running");
        await hosts.assertHasData(side, id);
        assert.doesNotMatch(vm.said("progress"), /starting/);
        assert.match(await side.virsh("dominfo", id), /Autostart: +enable/);
        assert.ok((await side.virsh("domiflist", id)).includes(outputs.macs[0]));
        assert.deepEqual([vm.id, vm.outputs.restartPending], [id, false]);
        if (storage === "shared") assert.equal(statSync(vm.outputs.diskPaths[0]).ino, ino);
        await assertSettled(vm, hosts.on(side, more));
      }
      await vm.destroy();
      assert.deepEqual([a.files(), b.files()], [[], []]);
    });
  }
});
