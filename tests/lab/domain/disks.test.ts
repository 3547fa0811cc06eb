import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { isoImage } from "../../../provider/seed/iso";
import { LibvirtDomain } from "../../../sdk";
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
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { imageInfo, virsh } from "../../support/virsh";
import { assertHolds, contentOf, MIB, useLeftovers, write } from "./disks";

describe("a VM's disks", () => {
  useEmptyCache();
  validateEveryDefinition();
  const server = useImageServer();
  const newVm = useDomains();
  const leftovers = useLeftovers();

  it("are empty, overlays, copies or CD-ROMs, in order, and go with the VM", async () => {
    const vm = newVm();
    const bytes = rawImage(MIB);
    const packed = gzipSync(bytes);
    const image = server.publish(packed).url;
    const disks = [
      { image, checksum: digestOf(packed), sizeGiB: 0.5 },
      { image: localFile(bytes), clone: "full", bus: "scsi" },
      { image, format: "raw", sizeGiB: 0.002, bus: "sata" },
      { sizeGiB: 1 / 64, bus: "usb" },
      { image: localFile(isoImage("tools", { readme: uniqueName("x") }), "tools.img") },
    ];
    await vm.up({ ...IDLE, disks });
    const paths = vm.outputs.diskPaths;
    const attached = disksIn(await definedXml(vm.id));
    assert.deepEqual(
      paths
        .map((path) => attached.find((disk) => disk.path === path))
        .map(({ device, bus, format }) => `${device} ${bus} ${format}`),
      ["disk virtio qcow2", "disk scsi qcow2", "disk sata raw", "disk usb qcow2", "cdrom scsi qcow2"],
    );
    assert.deepEqual(await volumesOf(vm.id), paths);
    const infos = await Promise.all(paths.map((path) => imageInfo(path)));
    assert.deepEqual(
      infos.slice(0, 4).map((info) => info["virtual-size"] / MIB),
      [512, 1, 3, 16],
    );
    const bases = infos.map((info) => info["backing-filename"]);
    assert.match(bases[0], new RegExp(digestOf(bytes)));
    assert.deepEqual(bases.slice(1, 4), [undefined, undefined, undefined]);
    assert.deepEqual(await contentOf(paths[1]), bytes);
    assert.deepEqual(readFileSync(paths[2]).subarray(0, MIB), bytes);
    await assertSettled(vm, { ...IDLE, disks });

    await vm.destroy();
    assert.deepEqual([...paths, bases[0], bases[4]].filter(existsSync), []);
  });

  it("share one base, which stays until its last VM has gone", async () => {
    const vms = [newVm(), newVm(), newVm()];
    const args = { ...STOPPED, disks: [{ image: server.publish(rawImage(MIB)).url }] };
    await Promise.all(vms.map((vm) => vm.up(args)));
    assert.equal(vms.filter((vm) => vm.said("progress").includes("uploaded")).length, 1);
    const base = (await imageInfo(vms[0].outputs.diskPaths[0]))["backing-filename"];
    for (const vm of vms) {
      assert.ok(existsSync(base));
      await vm.destroy();
    }
    assert.ok(!existsSync(base));
  });

  it("are made from a volume on the host, which stays", async () => {
    const [vm, other] = [newVm(), newVm()];
    const name = uniqueName("golden");
    const golden = join(await poolFolder(), name);
    await virsh("vol-create-as", "default", name, "2M", "--format", "qcow2");
    leftovers.push(golden);
    await write(golden, 7);
    await vm.up({
      ...STOPPED,
      disks: [{ image: `volume:default/${name}` }, { image: `volume:${golden}`, clone: "full" }],
    });
    for (const path of vm.outputs.diskPaths) await assertHolds(path, 7);
    const onLiveDisk = { ...STOPPED, disks: [{ image: `volume:${vm.outputs.diskPaths[1]}` }] };
    await assert.rejects(other.preview(onLiveDisk), /disks\[0\].image: is a disk of the VM .* clone: "full"/);
    await vm.destroy();
    await assertHolds(golden, 7);
  });

  // On the lab's own host, a stopped pool would keep other tests' bases from being removed.
  describe("on a host of their own", () => {
    const host = usePrivateHost();

    it("go to a folder, which the preview leaves alone and whose pool's name means the same", async () => {
      const vm = new Subject(LibvirtDomain);
      const [folder, defaultFolder] = [join(scratchFolder(), "a b&é"), scratchFolder()];
      await host().virsh("pool-create-as", "default", "dir", "--target", defaultFolder);
      const args = {
        ...STOPPED,
        uri: host().uri,
        seed: "cloud-init",
        pool: folder,
        disks: [{ sizeGiB: 0.01 }, { sizeGiB: 0.01, pool: "default" }],
      };
      await vm.preview(args);
      assert.ok(!existsSync(folder));
      await vm.up(args);
      const pool = await host().virsh("vol-pool", vm.outputs.diskPaths[0]);
      assert.deepEqual([readdirSync(folder).length, readdirSync(defaultFolder).length], [2, 1]);
      assert.equal((await vm.up({ ...args, pool })).step, "update");
      assert.deepEqual((await vm.preview({ ...args, pool: "default" })).replaces, ["pool"]);

      // A stopped pool lists nothing, which must not be taken for a kept volume having gone.
      const [kept] = vm.outputs.diskPaths;
      await write(kept, 5);
      await vm.up({ ...args, disks: [{ ...args.disks[1], name: "disk1" }] });
      await host().virsh("pool-destroy", pool);
      await vm.up(args);
      await assertHolds(kept, 5);
      await vm.destroy();
      assert.deepEqual(readdirSync(folder), []);
    });
  });

  it("leave nothing behind when an image fails its checksum", async () => {
    const vm = newVm();
    const disks = [
      { sizeGiB: 0.01 },
      { image: server.publish(rawImage(MIB)).url, checksum: digestOf(rawImage()) },
    ];
    await assert.rejects(vm.up({ ...STOPPED, disks }), /disks\[1\].image: .*checksum/);
    assert.deepEqual([vm.state, await domainsNamed(vm.name)], [undefined, []]);
    assert.deepEqual(await volumesOf(vm.name), []);
  });

  it("hide the host and path of a signed URL once it is in state", async () => {
    const vm = newVm();
    const file = server.publish(rawImage(MIB));
    const args = { ...STOPPED, disks: [{ image: `${file.url}?signature=1` }] };
    await vm.up(args);
    await virsh("vol-delete", vm.outputs.diskPaths[0]);
    await vm.refresh();
    file.intercept = (_, response) => response.writeHead(404).end();
    await assert.rejects(vm.up(args), /Cannot fetch \[secret\]\?…: the server answered 404/);
  });

  it("are not made again when only a snapshot on top of them has gone", async () => {
    const vm = newVm();
    const args = { ...STOPPED, disks: [{ sizeGiB: 0.01 }] };
    await vm.up(args);
    const [path] = vm.outputs.diskPaths;
    await write(path, 3);
    await virsh("snapshot-create-as", vm.id, "top", "--disk-only", "--no-metadata");
    rmSync(disksIn(await definedXml(vm.id))[0].path);
    await vm.refresh();
    assert.equal((await vm.preview(args)).step, "same");
    await assert.rejects(
      vm.up({ ...args, disks: [{ sizeGiB: 0.02 }] }),
      /disks\[0\]: the VM has .*top for this disk, which cannot be read/,
    );
    await assertHolds(path, 3);
  });
});
