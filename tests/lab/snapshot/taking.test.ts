import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { whyNoSnapshot } from "../../../provider/libvirt/snapshot/status";
import { parseXml } from "../../../provider/libvirt/xml";
import { LibvirtDomain, LibvirtDomainSnapshot } from "../../../sdk";
import { IDLE, runOf, STOPPED, useDomains } from "../../support/domains";
import { registrationsOf } from "../../support/program";
import { Subject } from "../../support/subject";
import { imageInfo, virsh } from "../../support/virsh";
import { inClear, revealed } from "../../support/wire";
import { snapshotNames, snapshotOf } from "./snapshots";

const disks = [{ sizeGiB: 0.01 }];
const preview = (args) => new Subject(LibvirtDomainSnapshot).preview(args);

describe("LibvirtDomainSnapshot", () => {
  const newVm = useDomains();

  it("takes two at once of a running VM, with its memory, and frees the room of one on destroy", async () => {
    const vm = newVm();
    await vm.up({ ...IDLE, disks });
    const run = await runOf(vm.id);
    const [first, second] = await Promise.all(["a <b> & c", "two"].map((name) => snapshotOf(vm, { name })));
    assert.deepEqual([first.id, first.outputs.state], [`${vm.id}/a <b> & c`, "running"]);
    assert.equal((await first.get("two", { domain: vm.outputs.name })).id, second.id);
    assert.equal((await first.preview({ domain: vm.outputs.name, name: "a <b> & c" })).step, "update");

    await second.destroy();
    const { snapshots } = await imageInfo(vm.outputs.diskPaths[0]);
    assert.deepEqual(
      snapshots.map((one) => [one.name, one["vm-state-size"] > 0]),
      [["a <b> & c", true]],
    );
    assert.deepEqual([await runOf(vm.id), await virsh("domstate", vm.id)], [run, "running"]);
    await vm.destroy();
    assert.equal(await first.refresh(), "gone");
  });

  it("is deleted from a running VM that has since lost one disk and gained another", async () => {
    const vm = newVm();
    await vm.up({ ...IDLE, disks: [...disks, { name: "lost", sizeGiB: 0.01, bus: "scsi" }] });
    const [[kept, lost], snapshot] = [vm.outputs.diskPaths, await snapshotOf(vm)];
    await vm.up({ ...IDLE, disks: [...disks, { name: "new", sizeGiB: 0.01 }] });
    await snapshot.destroy();
    assert.ok(snapshot.warnings.includes(`no longer has ${lost}`));
    assert.deepEqual([await snapshotNames(vm.id), (await imageInfo(kept)).snapshots], [[], undefined]);
    await vm.destroy();
    await virsh("vol-delete", lost);
  });

  it("is refused in the preview for a VM with no disk or a raw one", async () => {
    const vm = newVm();
    await vm.up(STOPPED);
    await assert.rejects(preview({ domain: vm.id }), /domain: .*has no disk/);
    await vm.up({ ...STOPPED, disks: [...disks, { sizeGiB: 0.01, format: "raw" }] });
    // Another run, which knows nothing of the last one's change.
    await vm.preview({ ...STOPPED, disks: [...disks, { sizeGiB: 0.01, format: "raw" }], vcpus: 2 });
    await assert.rejects(preview({ domain: vm.id }), /domain: .*disk1\.raw is raw, and only qcow2/);
    await assert.rejects(virsh("snapshot-create-as", vm.id), /unsupported for storage type raw/);
  });

  it("is refused in the preview for a UEFI VM while it runs, and taken once it is off", async () => {
    const vm = newVm();
    await vm.up({ ...IDLE, disks, firmware: "efi" });
    await assert.rejects(preview({ domain: vm.id }), /domain: .*running with UEFI.*running: false/);
    await assert.rejects(virsh("snapshot-create-as", vm.id), /pflash/);

    const stopped = { ...STOPPED, disks, firmware: "efi" };
    await vm.preview(stopped);
    assert.match(
      (await preview({ domain: vm.id })).warnings,
      /taken after this run has changed the VM's running/,
    );
    await vm.up(stopped);
    await snapshotOf(vm, { name: "off" });
    assert.deepEqual(await snapshotNames(vm.id), ["off"]);
  });

  it("is refused for what else libvirt cannot save", () => {
    const disk = (more = "") => `<disk><driver type="qcow2"/><source file="/a"/>${more}</disk>`;
    function reason(devices: string, { os = "", running = true, version = 9_000_000 } = {}) {
      const defined = parseXml(`<domain><os>${os}</os><devices>${devices}</devices></domain>`);
      return whyNoSnapshot(
        { name: "", state: "running", defined, live: running ? defined : undefined },
        version,
      );
    }
    const [pci, os] = [`${disk()}<hostdev type="pci"/>`, '<loader type="pflash">/code.fd</loader>'];
    assert.match(reason(disk("<shareable/>"))!, /shareable/);
    assert.match(reason(pci)!, /device of the host/);
    assert.match(reason(`${disk()}<filesystem><driver type="virtiofs"/></filesystem>`)!, /shared folder/);
    assert.match(reason(disk(), { os, running: false })!, /before 9\.3/);
    assert.equal(reason(pci, { running: false }), undefined);
    assert.equal(reason(disk(), { os, running: false, version: 11_003_000 }), undefined);
  });

  it("goes to the host of the LibvirtDomain that it is given, whose URI stays secret", async () => {
    const uri = "qemu+ssh://hush/system";
    const all = await registrationsOf(
      () =>
        new LibvirtDomainSnapshot("before", { domain: new LibvirtDomain("vm", { uri: pulumi.secret(uri) }) }),
      { mocks: { newResource: ({ inputs }) => ({ id: "its-uuid", state: inputs }), call: () => ({}) } },
    );
    const { inputs } = all.find(({ name }) => name === "before")!;
    assert.deepEqual([revealed(inputs.uri), inputs.domain], [uri, "its-uuid"]);
    assert.doesNotMatch(inClear(inputs), /hush/);
  });
});
