/** What libvirt holds of a VM with Ignition. A guest reads it in tests/boot. */
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import * as pulumi from "@pulumi/pulumi";
import { findAll, renderXml } from "../../../provider/libvirt/xml";
import { assertSettled, definedXml, disksIn, IDLE, useDomains, volumesOf } from "../../support/domains";
import { unknown } from "../../support/program";

const TOKEN = "tangerine-4711";
const config = { ignition: { version: "3.3.0" }, passwd: { users: [{ name: "core", passwordHash: TOKEN }] } };

describe("a VM with Ignition", () => {
  const newVm = useDomains();
  const args = { ...IDLE, ignition: pulumi.secret(config) };
  let vm;

  before(async () => {
    vm = newVm();
    await vm.up(args);
  });

  it("has its config in a private volume, which is also a disk so that AppArmor lets QEMU read it", async () => {
    const [xml, [path]] = [await definedXml(vm.id), await volumesOf(vm.id)];
    assert.deepEqual(
      findAll(xml, "sysinfo/entry").map(({ attributes }) => attributes),
      [
        { name: "opt/com.coreos/config", file: path },
        { name: "opt/org.flatcar-linux/config", file: path },
      ],
    );
    assert.deepEqual(
      disksIn(xml).map((disk) => disk.path),
      [path],
    );
    assert.deepEqual([JSON.parse(readFileSync(path, "utf8")), statSync(path).mode & 0o777], [config, 0o600]);
    assert.ok(!renderXml(xml).includes(TOKEN));
    await assertSettled(vm, args);
  });

  it("takes the same config as text for no change", async () => {
    const [before, text] = [await definedXml(vm.id), pulumi.secret(JSON.stringify(config, null, 2))];
    assert.equal((await vm.up({ ...args, ignition: text })).warnings, "");
    assert.deepEqual(await definedXml(vm.id), before);
  });

  it("refuses another config, which only a new VM would read", async () => {
    const changed = { ...args, ignition: { ignition: { version: "3.4.0" } } };
    await assert.rejects(vm.preview(changed), /ignition: changes the seed.*Ignition cannot reseed/);
    await assert.rejects(vm.preview({ ...IDLE, onSeedChange: "reseed" }), /Ignition cannot reseed/);
    assert.equal((await vm.preview({ ...changed, onSeedChange: "replace" })).step, "replace");
  });

  it("previews a config that is not known yet", async () => {
    for (const ignition of [unknown(), { ignition: unknown() }, { ignition: { version: unknown() } }]) {
      assert.equal((await newVm().preview({ ...IDLE, seed: undefined, ignition })).step, "create");
    }
  });

  it("refuses to wait for cloud-init", () =>
    assert.rejects(vm.preview({ ...args, waitFor: "cloud-init" }), /waitFor: "cloud-init" never ends/));

  it("leaves no volume behind", async () => {
    const { id } = vm;
    await vm.destroy();
    assert.deepEqual(await volumesOf(id), []);
  });
});
