import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { LibvirtVolume } from "../../../sdk";
import { run } from "../../support/child-process";
import {
  assertSettled,
  definedXml,
  disksIn,
  domainsNamed,
  IDLE,
  poolFolder,
  STOPPED,
  useDomains,
  validateEveryDefinition,
  volumesOf,
} from "../../support/domains";
import { digestOf, localFile, rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { uniqueName } from "../../support/scratch";
import { Subject, unknown } from "../../support/subject";
import { imageInfo, refreshDefaultPool, virsh } from "../../support/virsh";
import { assertHolds, contentOf, MIB, sizeOf, useLeftovers, write } from "./disks";

describe("a VM's disks", () => {
  useEmptyCache();
  validateEveryDefinition();
  const server = useImageServer();
  const newVm = useDomains();
  const leftovers = useLeftovers();

  describe("when the list changes", () => {
    const bytes = rawImage(MIB);
    const data = { name: "data", sizeGiB: 0.01 };
    let vm, system, args;
    const withDisks = (...disks) => ({ ...args, disks });

    before(async () => {
      system = { name: "system", image: server.publish(bytes).url, checksum: digestOf(bytes), sizeGiB: 0.01 };
      vm = newVm();
      args = { ...STOPPED, name: vm.name, disks: [system, data] };
      await vm.up(args);
      await write(vm.outputs.diskPaths[1], 42);
    });

    it("grow, and keep their bytes", async () => {
      data.sizeGiB = 0.25;
      assert.equal((await vm.up(args)).step, "update");
      assert.equal(await sizeOf(vm.outputs.diskPaths[1]), 256 * MIB);
      await assertHolds(vm.outputs.diskPaths[1], 42);
    });

    it("refuse to shrink in the preview, also after someone else has grown them", async () => {
      await assert.rejects(
        vm.preview(withDisks(system, { ...data, sizeGiB: 0.1 })),
        /disks\[1\].sizeGiB: 0.1 is smaller than the disk's 0.25 GiB. Disks only grow/,
      );
      await virsh("vol-resize", vm.outputs.diskPaths[1], "512M");
      await assert.rejects(vm.preview(withDisks(system, { ...data, sizeGiB: 0.3 })), /the disk's 0.5 GiB/);
      assert.equal(await vm.refresh(), "changed");
      data.sizeGiB = 0.5;
      assert.equal((await vm.up(args)).step, "same");
    });

    it("stay when their URL moves or gains a checksum, or they change places", async () => {
      const { id, outputs } = vm;
      const moved = { ...system, image: server.publish(bytes).url };
      for (const disks of [
        [moved, data],
        [{ ...moved, checksum: undefined }, data],
        [data, moved],
        [system, data],
      ]) {
        assert.equal((await vm.up(withDisks(...disks))).step, "update");
      }
      assert.deepEqual([vm.id, vm.outputs.diskPaths], [id, outputs.diskPaths]);
    });

    it("replace the VM for another image or format, with a warning that names what is lost", async () => {
      const other = rawImage(MIB);
      const changed = { ...system, image: server.publish(other).url, checksum: digestOf(other) };
      const { replaces, deleteFirst, warnings } = await vm.preview(withDisks(changed, data));
      assert.deepEqual({ replaces, deleteFirst }, { replaces: ["disks"], deleteFirst: true });
      for (const path of vm.outputs.diskPaths) assert.ok(warnings.includes(path));
      assert.equal((await vm.preview(withDisks(system, { ...data, format: "raw" }))).step, "replace");
      assert.equal(
        (await vm.preview(withDisks({ ...system, image: unknown(), checksum: unknown() }, data))).step,
        "replace",
      );
      assert.equal(
        (await vm.preview(withDisks(system, { ...data, sizeGiB: unknown() }, { volume: unknown() }))).step,
        "update",
      );
    });

    it("show a replacement or a detachment in a preview that does not know another disk's volume yet", async () => {
      const late = { volume: unknown() };
      const changed = { ...system, checksum: digestOf(rawImage()) };
      assert.equal((await vm.preview(withDisks(late, changed, data))).step, "replace");
      assert.equal((await vm.preview(withDisks(system, unknown()))).step, "replace");
      assert.equal((await vm.preview(withDisks(system, data, unknown()))).step, "update");
      const { step, warnings } = await vm.preview(withDisks(late, { ...system, image: unknown() }));
      assert.equal(step, "update");
      assert.ok(warnings.includes(`${vm.outputs.diskPaths[1]} is kept`));
    });

    it("are not destroyed for an image that cannot be had", async () => {
      const corrupt = { ...system, image: server.publish(rawImage(MIB)).url, checksum: digestOf(rawImage()) };
      await assert.rejects(vm.up(withDisks(corrupt, data)), /checksum/);
      await assertHolds(vm.outputs.diskPaths[1], 42);
    });

    it("are detached and kept when taken out, and come back with their data", async () => {
      const [systemPath, dataPath] = vm.outputs.diskPaths;
      assert.ok((await vm.preview(withDisks(system))).warnings.includes(`${dataPath} is kept`));
      await vm.up(withDisks(system));
      assert.deepEqual(
        disksIn(await definedXml(vm.id)).map(({ path }) => path),
        [systemPath],
      );
      assert.match((await vm.up(args)).warnings, /gets back its volume/);
      assert.deepEqual(vm.outputs.diskPaths, [systemPath, dataPath]);
      await assertHolds(dataPath, 42);
    });

    it("are made again, with a warning, when their volume has been deleted", async () => {
      const [systemPath] = vm.outputs.diskPaths;
      await virsh("vol-delete", systemPath);
      assert.equal(await vm.refresh(), "changed");
      assert.match((await vm.preview(args)).warnings, /"system" is made again, without its data/);
      await vm.up(args);
      assert.deepEqual((await contentOf(systemPath)).subarray(0, MIB), bytes);
      await assertSettled(vm, args);
    });

    it("outlive the VM once they are out of the list, even if virsh detached them first", async () => {
      const [{ id }, dataPath] = [vm, vm.outputs.diskPaths[1]];
      leftovers.push(dataPath);
      await virsh("detach-disk", id, dataPath, "--config");
      await vm.refresh();
      await vm.up(withDisks(system));
      await vm.destroy();
      assert.deepEqual(await volumesOf(id), [dataPath]);
      await assertHolds(dataPath, 42);
    });
  });

  describe("that are existing volumes", () => {
    it("keep a LibvirtVolume's bytes through a replacement of its VM, and through its deletion", async () => {
      const [vm, other, volume] = [newVm(), newVm(), new Subject(LibvirtVolume)];
      await volume.up({ sizeGiB: 0.01 });
      const { path, name } = volume.outputs;
      const withImage = () => ({
        ...STOPPED,
        disks: [{ image: localFile(rawImage(MIB)) }, { volume: path }],
      });
      try {
        await vm.up(withImage());
        await write(path, 9);
        await assert.rejects(
          other.up({ ...STOPPED, disks: [{ volume: name }] }),
          /disks\[0\].volume: .* is taken by the VM/,
        );
        const { id } = vm;
        const { step, deleteFirst, warnings } = await vm.up(withImage());
        assert.deepEqual({ step, deleteFirst }, { step: "replace", deleteFirst: true });
        assert.doesNotMatch(warnings, new RegExp(`destroys.*${name}`));
        assert.notEqual(vm.id, id);
        assert.deepEqual(disksIn(await definedXml(vm.id))[1], {
          path,
          device: "disk",
          format: "qcow2",
          dev: "vdb",
          bus: "virtio",
        });
        await vm.destroy();
        await assertHolds(path, 9);
      } finally {
        await vm.destroy();
        await volume.destroy();
      }
    });

    for (const [what, options] of Object.entries({
      "backing file": (other) => `backing_file=${other},backing_fmt=raw`,
      "data file": (other) => `data_file=${other}`,
    })) {
      it(`do not take a format from a header that a guest may have written to name a ${what}`, async () => {
        const vm = newVm();
        const name = uniqueName("raw");
        const path = join(await poolFolder(), name);
        const writeHeader = (...more) => run("qemu-img", "create", "-f", "qcow2", ...more, path, "1M");
        const assertRefused = () =>
          assert.rejects(
            vm.preview({ ...STOPPED, disks: [{ volume: name }] }),
            /disks\[0\].format: is needed/,
          );
        await virsh("vol-create-as", "default", name, "1M", "--format", "raw");
        leftovers.push(path);
        await vm.up({ ...STOPPED, disks: [{ volume: name }] });
        await writeHeader();
        await refreshDefaultPool();
        await vm.up({ ...STOPPED, disks: [{ volume: name, bus: "scsi" }] });
        assert.equal(disksIn(await definedXml(vm.id))[0].format, "raw");
        await vm.destroy();
        // Until its next refresh, libvirt describes the harmless header that it last saw.
        await writeHeader("-o", options(localFile(rawImage())));
        await assertRefused();
        await refreshDefaultPool();
        await assertRefused();
      });
    }

    it("may be a file in no pool", async () => {
      const vm = newVm();
      const path = localFile(rawImage(MIB));
      await vm.up({ ...STOPPED, disks: [{ volume: path, format: "raw" }] });
      assert.equal(disksIn(await definedXml(vm.id))[0].path, path);
      await vm.destroy();
      assert.ok(existsSync(path));
    });
  });

  describe("when the VM is deleted", () => {
    it("go despite snapshots and a managed save", async () => {
      const vm = newVm();
      await vm.up({ ...IDLE, seed: "cloud-init", disks: [{ sizeGiB: 0.01 }] });
      const { id } = vm;
      await virsh("snapshot-create-as", id, "before");
      await virsh("managedsave", id);
      await vm.destroy();
      assert.deepEqual([await domainsNamed(vm.name), await volumesOf(id)], [[], []]);
    });

    it("are no drift beneath an external snapshot, whose own file is kept", async () => {
      const vm = newVm();
      const args = { ...STOPPED, disks: [{ image: localFile(rawImage(MIB)), sizeGiB: 0.01 }] };
      await vm.up(args);
      const [{ id }, [path]] = [vm, vm.outputs.diskPaths];
      const base = (await imageInfo(path))["backing-filename"];
      await virsh("snapshot-create-as", id, "top", "--disk-only");
      const [{ path: top }] = disksIn(await definedXml(id));
      await assertSettled(vm, args);
      await vm.up({ ...args, disks: [...args.disks, { sizeGiB: 0.01 }] });
      assert.equal(disksIn(await definedXml(id)).length, 2);
      await vm.destroy();
      assert.ok(vm.warnings.includes(`Kept ${top}`));
      assert.deepEqual([await volumesOf(id), existsSync(base)], [[top], false]);
      leftovers.push(top);
    });

    it("are kept beneath someone's overlay, or if a VM names them by their pool", async () => {
      const [vm, other] = [newVm(), newVm()];
      await vm.up({ ...STOPPED, disks: [{ sizeGiB: 0.01 }, { sizeGiB: 0.01 }] });
      const [beneath, named] = vm.outputs.diskPaths;
      const clone = join(await poolFolder(), uniqueName("clone"));
      const backing = ["--backing-vol", beneath, "--backing-vol-format", "qcow2"];
      await virsh("vol-create-as", "default", basename(clone), "11M", "--format", "qcow2", ...backing);
      const source = `<source pool="default" volume="${basename(named)}"/>`;
      await other.up({ ...STOPPED, extraXml: `<disk type="volume">${source}<target dev="vda"/></disk>` });
      await vm.destroy();
      assert.deepEqual([beneath, named].map(existsSync), [true, true]);
      leftovers.push(clone, beneath, named);
      assert.ok(vm.warnings.includes(`Kept the volume ${beneath}, since the overlay ${clone} uses it`));
    });

    it("are named by a refresh, and go with a destroy, after virsh has undefined the VM", async () => {
      const vm = newVm();
      await vm.up({ ...STOPPED, disks: [{ sizeGiB: 0.01 }] });
      const [{ id, state }, [path]] = [vm, vm.outputs.diskPaths];
      await virsh("undefine", id);
      assert.equal(await vm.refresh(), "gone");
      assert.ok(vm.warnings.includes(path) && existsSync(path));
      vm.state = state;
      await vm.destroy();
      assert.ok(!existsSync(path));
    });

    it("are kept if another VM has taken to using them", async () => {
      const [vm, other] = [newVm(), newVm()];
      await Promise.all([vm.up({ ...STOPPED, disks: [{ sizeGiB: 0.01 }] }), other.up(STOPPED)]);
      const [path] = vm.outputs.diskPaths;
      await virsh("attach-disk", other.id, path, "vda", "--config");
      await vm.destroy();
      assert.ok(existsSync(path));
      leftovers.push(path);
      assert.match(vm.warnings, new RegExp(`Kept the volume .* ${other.outputs.name} uses it`));
    });
  });
});
