import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isoImage } from "../../../provider/seed/iso";
import { run } from "../../support/child-process";
import {
  assertSettled,
  definedXml,
  disksIn,
  IDLE,
  liveXml,
  runOf,
  STOPPED,
  useDomains,
  validateEveryDefinition,
  volumesOf,
} from "../../support/domains";
import { digestOf, localFile, rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { scratchFolder, uniqueName } from "../../support/scratch";
import { unknown } from "../../support/subject";
import { refreshDefaultPool, virsh } from "../../support/virsh";

const MIB = 2 ** 20;
const data = { name: "data", sizeGiB: 0.01 };
const write = (path: string) => run("qemu-io", "-f", "qcow2", "-c", "write -P 42 0 4k", path);
const assertWritten = (path: string) =>
  run("qemu-io", "-U", "-r", "-f", "qcow2", "-c", "read -P 42 0 4k", path);
const pathsIn = (domain) =>
  disksIn(domain)
    .map(({ path }) => path)
    .sort();

async function assertMadeFrom(path: string, image: string) {
  const copy = join(scratchFolder(), "raw");
  await run("qemu-img", "convert", "-U", "-O", "raw", path, copy);
  const bytes = readFileSync(image);
  assert.ok(readFileSync(copy).subarray(0, bytes.length).equals(bytes), `${path} is not made from ${image}`);
}

describe("another image for a VM", () => {
  useEmptyCache();
  validateEveryDefinition();
  const server = useImageServer();
  const newVm = useDomains();
  const newIso = () => localFile(isoImage("tools", { readme: uniqueName("x") }), "tools.iso");
  const newImage = () => localFile(rawImage(MIB));

  /** The VM runs with the disks that it reports, and the pool holds no other of its volumes. */
  async function assertHasOnlyItsDisks(vm) {
    const paths = vm.outputs.diskPaths.toSorted();
    assert.deepEqual([pathsIn(await liveXml(vm.id)), pathsIn(await definedXml(vm.id))], [paths, paths]);
    assert.deepEqual((await volumesOf(vm.id)).sort(), paths);
  }

  describe("in a CD-ROM", () => {
    for (const name of ["tools", "a name that is no serial"]) {
      it(`changes the disc of "${name}" while the VM runs`, async () => {
        const vm = newVm();
        const withDisc = (image) => ({ ...IDLE, disks: [data, { name, image, bus: "sata" }] });
        await vm.up(withDisc(newIso()));
        const before = [vm.id, await runOf(vm.id), vm.outputs.diskPaths[0]];
        const image = newIso();
        assert.equal((await vm.preview(withDisc(unknown()))).step, "update");
        const { step, warnings } = await vm.preview(withDisc(image));
        assert.deepEqual([step, warnings], ["update", ""]);
        await vm.up(withDisc(image));
        assert.deepEqual([vm.id, await runOf(vm.id), vm.outputs.diskPaths[0]], before);
        await assertMadeFrom(vm.outputs.diskPaths[1], image);
        await assertHasOnlyItsDisks(vm);
        await assertSettled(vm, withDisc(image));
      });
    }

    it("changes the disc while the VM runs where both are existing volumes", async () => {
      const vm = newVm();
      const names = [uniqueName("a"), uniqueName("b")].map((name) => `${name}.iso`);
      for (const name of names) {
        await virsh("vol-create-as", "default", name, "64K", "--format", "raw");
        await virsh("vol-upload", "--pool", "default", name, newIso());
      }
      try {
        await refreshDefaultPool();
        await vm.up({ ...IDLE, disks: [{ volume: names[0], bus: "sata" }] });
        const before = await runOf(vm.id);
        await vm.up({ ...IDLE, disks: [{ volume: names[1], bus: "sata" }] });
        const [drive, ...others] = disksIn(await liveXml(vm.id));
        assert.deepEqual([drive.device, drive.path.endsWith(names[1]), others], ["cdrom", true, []]);
        assert.equal(await runOf(vm.id), before);
      } finally {
        await vm.destroy();
        for (const name of names) await virsh("vol-delete", "--pool", "default", name);
      }
    });

    it("keeps the VM when the new image is no ISO", async () => {
      const vm = newVm();
      await vm.up({ ...IDLE, disks: [{ image: newIso() }] });
      const args = { ...IDLE, disks: [{ image: newImage() }] };
      assert.match((await vm.preview(args)).warnings, /will be restarted for disks/);
      assert.equal((await vm.up(args)).step, "update");
      assert.equal(disksIn(await liveXml(vm.id))[0].device, "disk");
      await assertHasOnlyItsDisks(vm);
    });
  });

  describe('with onImageChange: "rebuild"', () => {
    const withImage = (image, more = {}) => ({
      ...IDLE,
      onImageChange: "rebuild",
      disks: [{ name: "system", image }, data],
      ...more,
    });

    /** A running VM that has written to both its disks. */
    async function usedVm(image = newImage()) {
      const vm = newVm();
      await vm.up(withImage(image, STOPPED));
      for (const path of vm.outputs.diskPaths) await write(path);
      await vm.up(withImage(image));
      return vm;
    }

    it("makes only that disk again, as the preview says", async () => {
      const vm = await usedVm();
      const [{ id }, [old, dataPath], firstRun] = [vm, vm.outputs.diskPaths, await runOf(vm.id)];
      const image = newImage();
      const byDefault = await vm.preview(withImage(image, { onImageChange: undefined }));
      assert.equal(byDefault.step, "replace");
      assert.match(byDefault.warnings, /"system" replaces the VM.*onImageChange: "rebuild"/);
      for (const given of [image, unknown()]) {
        const { step, warnings } = await vm.preview(withImage(given));
        assert.equal(step, "update");
        assert.ok(
          warnings.includes(`"system" is made again from another image, which destroys its data (${old})`),
        );
        assert.match(warnings, /be restarted for disks/);
        assert.ok(!warnings.includes(dataPath) && !warnings.includes("is kept"));
      }
      await vm.up(withImage(image));
      assert.deepEqual([vm.id, vm.outputs.diskPaths[1]], [id, dataPath]);
      assert.notEqual(await runOf(id), firstRun);
      await assertMadeFrom(vm.outputs.diskPaths[0], image);
      await assertWritten(dataPath);
      await assertHasOnlyItsDisks(vm);
      await assertSettled(vm, withImage(image));
      await vm.destroy();
      assert.deepEqual(await volumesOf(id), []);
    });

    it("keeps the old disk when the image is corrupt, or the VM does not start", async () => {
      const first = newImage();
      const vm = await usedVm(first);
      const paths = vm.outputs.diskPaths;
      const corrupt = {
        name: "system",
        image: server.publish(rawImage(MIB)).url,
        checksum: digestOf(rawImage()),
      };
      await assert.rejects(vm.up(withImage(first, { disks: [corrupt, data] })), /checksum/);
      await assert.rejects(vm.up(withImage(newImage(), { nics: [{ bridge: "missing0" }] })), /no bridge/);
      await assertHasOnlyItsDisks(vm);
      await vm.up(withImage(first));
      assert.deepEqual(vm.outputs.diskPaths, paths);
      await assertWritten(paths[0]);
    });

    it("keeps the old disk through a crash before the new one is whole", async () => {
      const first = newImage();
      const vm = await usedVm(first);
      await vm.crash(withImage(newImage()), /upload/);
      await vm.up(withImage(first));
      await assertWritten(vm.outputs.diskPaths[0]);
      await assertHasOnlyItsDisks(vm);
    });

    it("finishes after a crash in the restart", async () => {
      const [vm, image] = [await usedVm(), newImage()];
      await vm.crash(withImage(image), /^starting/);
      const swapped = pathsIn(await definedXml(vm.id));
      await vm.up(withImage(image));
      assert.deepEqual(vm.outputs.diskPaths.toSorted(), swapped);
      await assertMadeFrom(vm.outputs.diskPaths[0], image);
      await assertHasOnlyItsDisks(vm);
    });

    it("does not repeat an unsaved rebuild for a URL that is signed again", async () => {
      const [vm, { url }] = [newVm(), server.publish(rawImage(MIB))];
      await vm.up(withImage(newImage(), STOPPED));
      await vm.loseResult(withImage(`${url}?X-Amz-Signature=first`, STOPPED));
      const rebuilt = pathsIn(await definedXml(vm.id));
      await vm.up(withImage(`${url}?X-Amz-Signature=second`, STOPPED));
      assert.deepEqual(vm.outputs.diskPaths.toSorted(), rebuilt);
    });

    it("goes back to the first image when the program does after an unsaved rebuild", async () => {
      const first = newImage();
      const vm = await usedVm(first);
      await vm.loseResult(withImage(newImage()));
      assert.match((await vm.preview(withImage(first))).warnings, /"system" is made again/);
      await vm.up(withImage(first));
      await assertMadeFrom(vm.outputs.diskPaths[0], first);
      await assertHasOnlyItsDisks(vm);
    });

    it('leaves the running VM its old disk under restart: "never"', async () => {
      const [vm, image] = [await usedVm(), newImage()];
      const [old] = vm.outputs.diskPaths;
      await vm.up(withImage(newImage(), { restart: "never" }));
      await vm.up(withImage(image, { restart: "never" }));
      assert.ok(vm.outputs.restartPending && pathsIn(await liveXml(vm.id)).includes(old));
      await assertWritten(old);
      await vm.up(withImage(image));
      await assertMadeFrom(vm.outputs.diskPaths[0], image);
      await assertHasOnlyItsDisks(vm);
    });

    it("leaves a managed save its old disk", async () => {
      const [vm, image] = [await usedVm(), newImage()];
      const [old] = vm.outputs.diskPaths;
      await virsh("managedsave", vm.id);
      await vm.up(withImage(image, STOPPED));
      assert.ok(existsSync(old));
      await vm.up(withImage(image));
      await assertHasOnlyItsDisks(vm);
    });

    it("names the snapshots that it spoils, and finds the new volume after it was taken out of the list", async () => {
      const [vm, image] = [newVm(), newImage()];
      await vm.up(withImage(newImage(), STOPPED));
      await virsh("snapshot-create-as", vm.id, "monday");
      assert.match((await vm.preview(withImage(image, STOPPED))).warnings, /its snapshots: monday/);
      await vm.up(withImage(image, STOPPED));
      const paths = vm.outputs.diskPaths;
      await write(paths[0]);
      await vm.up({ ...STOPPED, disks: [data] });
      await vm.up(withImage(image, STOPPED));
      assert.deepEqual(vm.outputs.diskPaths, paths);
      await assertWritten(paths[0]);
    });
  });
});
