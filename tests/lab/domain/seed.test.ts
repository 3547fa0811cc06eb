import assert from "node:assert/strict";
import { createPublicKey } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { findAll } from "../../../provider/libvirt/xml";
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
import { localFile, useEmptyCache } from "../../support/images";
import { scratchFolder, uniqueName } from "../../support/scratch";
import { unknown } from "../../support/subject";
import { imageInfo, virsh } from "../../support/virsh";
import { assertNoTrace } from "../../support/wire";

const driveIn = (domain) => disksIn(domain).find(({ device }) => device === "cdrom")?.path;

async function fileOn(drive: string, name: string) {
  const path = join(scratchFolder(), name);
  await run("xorriso", "-osirrox", "on", "-indev", drive, "-extract", `/openstack/latest/${name}`, path);
  return run("cat", path);
}

const metaDataOn = async (drive: string) => JSON.parse(await fileOn(drive, "meta_data.json"));

describe("a VM's seed", () => {
  useEmptyCache();
  validateEveryDefinition();
  const newVm = useDomains();

  describe("on a drive", () => {
    const first = {
      ...IDLE,
      seed: "cloud-init",
      hostname: "one",
      saltMinion: { master: "salt" },
      disks: [{ sizeGiB: 0.01 }],
    };
    let vm;
    before(() => (vm = newVm()).up(first));
    after(() => vm.destroy());

    it("is a private volume on virtio-scsi, with the minion key whose public half is the output", async () => {
      const domain = await liveXml(vm.id);
      const drive = driveIn(domain)!;
      assert.equal(statSync(drive).mode & 0o777, 0o600);
      assert.ok(
        findAll(domain, "devices/controller").some(({ attributes }) => attributes.model === "virtio-scsi"),
      );
      const { name, hostname } = await metaDataOn(drive);
      assert.deepEqual([name, hostname], [vm.outputs.name, "one"]);
      const [, line] = vm.outputs.__minionKey.split("\n");
      assert.ok((await fileOn(drive, "user_data")).includes(line));
      assert.equal(
        createPublicKey(vm.outputs.__minionKey).export({ type: "spki", format: "pem" }),
        vm.outputs.minionPublicKey,
      );
      await assertSettled(vm, first);
      assertNoTrace(line, vm.transcript);
    });

    it("refuses a change, and explains the choices", async () => {
      await assert.rejects(
        vm.preview({ ...first, hostname: "two" }),
        /hostname: changes the seed.*onSeedChange: "reseed".*"replace".*"ignore"/,
      );
      await assert.rejects(vm.preview({ ...first, seed: false }), /seed: changes the seed/);
      const { step, warnings } = await vm.preview({ ...first, hostname: unknown() });
      assert.equal(step, "update");
      assert.match(warnings, /refused until onSeedChange is set/);
    });

    it("takes another spelling of the same seed", async () => {
      const before = await runOf(vm.id);
      await vm.up({ ...first, seed: undefined, saltMinion: { master: "salt", id: "one" }, files: [] });
      assert.equal(await runOf(vm.id), before);
    });

    it('previews "replace" as a replacement that names the disks', async () => {
      for (const hostname of ["two", unknown()]) {
        const { replaces, warnings } = await vm.preview({ ...first, hostname, onSeedChange: "replace" });
        assert.ok(replaces.includes("hostname") && warnings.includes(vm.outputs.diskPaths[0]));
      }
      assert.equal(
        (await vm.preview({ ...first, hostname: "two", onSeedChange: unknown() })).step,
        "replace",
      );
    });

    it('does nothing with "ignore"', async () => {
      const before = await virsh("dumpxml", vm.id);
      await vm.up({ ...first, hostname: "two", onSeedChange: "ignore" });
      assert.equal(await virsh("dumpxml", vm.id), before);
      assert.equal((await metaDataOn(driveIn(await liveXml(vm.id))!)).hostname, "one");
    });

    it('gives a new drive and instance id with "reseed", restarts, and keeps the disks and the minion key', async () => {
      const [{ id, outputs }, before] = [vm, await runOf(vm.id)];
      const old = await metaDataOn(driveIn(await liveXml(id))!);
      const args = { ...first, hostname: "three", onSeedChange: "reseed" };
      assert.match((await vm.preview(args)).warnings, /restarted for the seed/);
      await vm.up(args);
      const drive = driveIn(await liveXml(id))!;
      const { uuid, hostname } = await metaDataOn(drive);
      assert.deepEqual([hostname, uuid === old.uuid, (await runOf(id)) === before], ["three", false, false]);
      assert.deepEqual(await volumesOf(id), [...outputs.diskPaths, drive]);
      assert.equal(vm.outputs.minionPublicKey, outputs.minionPublicKey);
      await assertSettled(vm, args);
    });

    it('changes the disc of the running VM with restart: "never"', async () => {
      const before = await runOf(vm.id);
      await vm.up({ ...first, hostname: "four", onSeedChange: "reseed", restart: "never" });
      const drive = driveIn(await liveXml(vm.id))!;
      assert.deepEqual([(await metaDataOn(drive)).hostname, await runOf(vm.id)], ["four", before]);
      assert.equal(driveIn(await definedXml(vm.id)), drive);
      assert.deepEqual(await volumesOf(vm.id), [...vm.outputs.diskPaths, drive]);
    });

    it("keeps the old drive when a reseed fails", async () => {
      const before = await volumesOf(vm.id);
      const failing = { ...first, hostname: "five", onSeedChange: "reseed", nics: [{ bridge: "missing0" }] };
      await assert.rejects(vm.up(failing), /has no bridge "missing0". Make it/);
      assert.deepEqual(await volumesOf(vm.id), before);
      assert.equal((await metaDataOn(driveIn(await liveXml(vm.id))!)).hostname, "four");
    });

    it("loses its drive when it is reseeded with none", async () => {
      await vm.up({ ...STOPPED, disks: first.disks, onSeedChange: "reseed" });
      assert.deepEqual(
        [driveIn(await definedXml(vm.id)), await volumesOf(vm.id)],
        [undefined, vm.outputs.diskPaths],
      );
      assert.equal(vm.outputs.minionPublicKey, undefined);
    });
  });

  it('builds a new VM with "replace", and leaves nothing of the old one', async () => {
    const vm = newVm();
    const args = { ...STOPPED, seed: "cloud-init", hostname: "one", disks: [{ sizeGiB: 0.01 }] };
    await vm.up(args);
    const old = vm.id;
    await vm.up({ ...args, hostname: "two", onSeedChange: "replace" });
    assert.equal((await metaDataOn(driveIn(await definedXml(vm.id))!)).hostname, "two");
    await assert.rejects(virsh("domstate", old), /failed to get domain/);
    assert.deepEqual(await volumesOf(old), []);
    await vm.destroy();
  });

  it("still tells the minion's key after a crash in the create", async () => {
    const vm = newVm();
    const args = { ...IDLE, seed: "cloud-init", saltMinion: { master: "salt" } };
    await vm.crash(args, /^starting/);
    await vm.up(args);
    const [, line] = vm.outputs.minionPublicKey.split("\n");
    assert.ok((await fileOn(driveIn(await liveXml(vm.id))!, "user_data")).includes(line));
    await vm.destroy();
  });

  describe("by qemu-nbd", () => {
    const args = { ...STOPPED, seed: "qemu-nbd", hostname: "edited" };
    let image;

    before(async () => {
      const root = scratchFolder();
      await run("mkdir", "-p", ...["etc", "root", "usr/bin", "sbin"].map((folder) => join(root, folder)));
      await run(
        "sh",
        "-c",
        `cd ${root}; echo root:x:0:0::/root:/bin/sh >etc/passwd; echo ID=test >etc/os-release; : >etc/fstab`,
      );
      image = localFile("");
      await run("mkfs.ext4", "-q", "-d", root, image, "8M");
    });

    async function hostnameOn(path: string) {
      const raw = join(scratchFolder(), "raw");
      await run("qemu-img", "convert", "-O", "raw", path, raw);
      return run("debugfs", "-R", "cat /etc/hostname", raw);
    }

    it("goes into the first image, as an overlay on the untouched base", async () => {
      const vm = newVm();
      const disks = [{ sizeGiB: 0.01 }, { image, sizeGiB: 1 / 64 }, { image }];
      await vm.up({ ...args, disks });
      const [, seeded, second] = vm.outputs.diskPaths;
      const info = await imageInfo(seeded);
      assert.deepEqual([await hostnameOn(seeded), info["virtual-size"]], ["edited", 2 ** 24]);
      assert.deepEqual([await hostnameOn(second), await hostnameOn(info["backing-filename"])], ["", ""]);
      assert.equal(driveIn(await definedXml(vm.id)), undefined);
      await assertSettled(vm, { ...args, disks });
      await assert.rejects(
        vm.preview({ ...args, disks, hostname: "other" }),
        /qemu-nbd cannot reseed.*onSeedChange: "replace"/,
      );
    });

    it("goes again into that disk when it is rebuilt, and into no other", async () => {
      const vm = newVm();
      const other = localFile(readFileSync(image));
      const withImages = (...images) => ({
        ...args,
        onImageChange: "rebuild",
        disks: images.map((one) => ({ image: one })),
      });
      await vm.up(withImages(image, image));
      for (const images of [
        [image, other],
        [other, other],
      ]) {
        const before = vm.outputs.diskPaths;
        assert.equal((await vm.up(withImages(...images))).step, "update");
        assert.notDeepEqual(vm.outputs.diskPaths, before);
        assert.deepEqual(await Promise.all(vm.outputs.diskPaths.map(hostnameOn)), ["edited", ""]);
      }
    });

    it("goes into a full copy of a volume on the host, beside a drive for the user's cloudInit", async () => {
      const [vm, name] = [newVm(), uniqueName("golden")];
      await virsh("vol-create-as", "default", name, "8M", "--format", "raw");
      try {
        await virsh("vol-upload", "--pool", "default", name, image);
        await vm.up({
          ...args,
          disks: [{ image: `volume:default/${name}`, format: "raw" }],
          cloudInit: { userData: "#!/bin/true" },
        });
        assert.equal(await hostnameOn(vm.outputs.diskPaths[0]), "edited");
        assert.equal(await fileOn(driveIn(await definedXml(vm.id))!, "user_data"), "#!/bin/true");
      } finally {
        await virsh("vol-delete", "--pool", "default", name);
      }
    });

    it("leaves nothing when the image cannot be edited", async () => {
      const vm = newVm();
      await assert.rejects(
        vm.up({ ...args, disks: [{ image: localFile(Buffer.alloc(2 ** 20)) }] }),
        /qemu-nbd/,
      );
      assert.deepEqual([vm.state, await volumesOf(vm.name)], [undefined, []]);
    });
  });
});
