import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { attributeAt, find, textAt } from "../../../provider/libvirt/xml";
import {
  assertSettled,
  bridgeOfDefault,
  definedXml,
  disksIn,
  IDLE,
  liveXml,
  memoryMiBIn,
  nicsIn,
  randomMac,
  runOf,
  STOPPED,
  useDomains,
  validateEveryDefinition,
  volumesOf,
} from "../../support/domains";
import { scratchFolder, uniqueName } from "../../support/scratch";
import { unknown } from "../../support/subject";
import { imageInfo, virsh, xmlFile } from "../../support/virsh";

describe("changing a VM", () => {
  validateEveryDefinition();
  const newVm = useDomains();

  describe("that runs", () => {
    let vm;
    let args;
    const change = (more) => vm.up((args = { ...args, ...more }));

    before(async () => {
      vm = newVm();
      args = {
        ...IDLE,
        seed: "cloud-init",
        maxVcpus: 2,
        rng: false,
        disks: [{ sizeGiB: 0.01 }],
        nics: [{ network: "default" }],
      };
      await vm.up(args);
    });
    after(() => vm.destroy());

    it("adds NICs, disks, CPUs and an RNG, grows a disk and pins CPUs, all without a restart", async () => {
      const [run, [mac]] = [await runOf(vm.id), vm.outputs.macs];
      const { warnings } = await change({
        vcpus: 2,
        cpuset: "1",
        rng: true,
        nics: [{ network: "default" }, { network: "default", model: "e1000e" }],
        disks: [
          { sizeGiB: 0.02 },
          { name: "data", sizeGiB: 0.01, format: "raw" },
          { name: "more", sizeGiB: 0.01, bus: "scsi" },
        ],
      });
      assert.match(warnings, /^The VM may be restarted for cpuset and rng and nics and disks, if [^\n]*$/);
      assert.equal(await runOf(vm.id), run);
      const [live, defined] = [await liveXml(vm.id), await definedXml(vm.id)];
      assert.deepEqual(nicsIn(live), nicsIn(defined));
      assert.deepEqual(
        nicsIn(live).map((nic) => nic.mac),
        [mac, vm.outputs.macs[1]],
      );
      assert.deepEqual(disksIn(live), disksIn(defined));
      assert.deepEqual(
        disksIn(live).map(({ dev }) => dev),
        ["vda", "vdb", "sda", "sdb"],
      );
      assert.match(await virsh("domblkinfo", vm.id, "vda"), new RegExp(`Capacity: +${21 * 2 ** 20}`));
      assert.equal(await virsh("vcpucount", vm.id, "--live", "--active"), "2");
      assert.equal(attributeAt(live, "cputune/emulatorpin", "cpuset"), "1");
      assert.ok(find(live, "devices/rng"));
      await assertSettled(vm, args);
    });

    it("moves a NIC to a bridge without a restart, and it keeps its MAC", async () => {
      const [run, macs] = [await runOf(vm.id), vm.outputs.macs];
      const bridge = await bridgeOfDefault();
      await change({ nics: [{ bridge }, args.nics[1]] });
      assert.equal(await runOf(vm.id), run);
      assert.deepEqual(nicsIn(await liveXml(vm.id))[0], { mac: macs[0], source: bridge, model: "virtio" });
      assert.deepEqual(vm.outputs.macs, macs);
    });

    it("warns of a restart in the preview, and keeps the UUID, disks and MACs through it", async () => {
      const [{ id, outputs }, run] = [vm, await runOf(vm.id)];
      const { step, warnings } = await vm.preview({ ...args, memoryMiB: 96 });
      assert.equal(step, "update");
      assert.match(warnings, /will be restarted for memoryMiB/);
      assert.match(
        (await vm.preview({ ...args, memoryMiB: unknown() })).warnings,
        /may be restarted for memoryMiB/,
      );
      assert.equal(await runOf(id), run);

      await change({ memoryMiB: 96 });
      const live = await liveXml(id);
      assert.notEqual(live.attributes.id, run);
      assert.equal(memoryMiBIn(live), 96);
      assert.deepEqual(
        nicsIn(live).map(({ mac }) => mac),
        outputs.macs,
      );
      assert.deepEqual(vm.outputs.diskPaths, outputs.diskPaths);
    });

    it('leaves a change for the next boot with restart: "never", and makes it once that is lifted', async () => {
      const run = await runOf(vm.id);
      const { warnings } = await change({ memoryMiB: 112, restart: "never" });
      assert.match(warnings, /memoryMiB will take effect when it is next stopped and started/);
      assert.equal(await runOf(vm.id), run);
      assert.deepEqual([memoryMiBIn(await liveXml(vm.id)), memoryMiBIn(await definedXml(vm.id))], [96, 112]);
      assert.equal(vm.outputs.restartPending, true);
      await assertSettled(vm, args);
      await assert.rejects(
        vm.preview({ ...args, name: uniqueName("new") }),
        /name: cannot change while the VM runs/,
      );

      assert.match((await change({ restart: "auto" })).warnings, /restarted for an earlier change/);
      assert.equal(memoryMiBIn(await liveXml(vm.id)), 112);
      assert.equal(vm.outputs.restartPending, false);
    });

    it("restarts after all when no guest gives memory back, and powers off one that will not stop", async () => {
      const slow = { memoryMiB: 64, shutdownTimeoutSeconds: 0.2 };
      assert.match((await vm.preview({ ...args, ...slow })).warnings, /needs the running guest's help/);
      assert.match((await change(slow)).warnings, /did not shut down within 0.2 s/);
      assert.equal(textAt(await liveXml(vm.id), "memory"), String(64 * 1024));
      await change({ shutdownTimeoutSeconds: 0 });
    });

    it("is defined and running as before when a live change fails, with no new volume left", async () => {
      const before = [
        await virsh("dumpxml", "--inactive", vm.id),
        await volumesOf(vm.id),
        await runOf(vm.id),
      ];
      const failing = {
        nics: [...args.nics, { bridge: "missing0" }],
        disks: [...args.disks, { name: "new", sizeGiB: 0.01 }],
      };
      await assert.rejects(vm.up({ ...args, ...failing }), /missing0/);
      assert.deepEqual(
        [await virsh("dumpxml", "--inactive", vm.id), await volumesOf(vm.id), await runOf(vm.id)],
        before,
      );
    });

    it("is defined and running as before when it will not start with the change", async () => {
      const before = await virsh("dumpxml", "--inactive", vm.id);
      const failing = {
        name: uniqueName("new"),
        memoryMiB: 200,
        console: { logPath: "/missing/folder/log" },
      };
      await assert.rejects(vm.up({ ...args, ...failing }), /missing\/folder/);
      assert.equal(await virsh("dumpxml", "--inactive", vm.id), before);
      assert.equal(memoryMiBIn(await liveXml(vm.id)), 64);
      const run = await runOf(vm.id);
      await vm.up(args);
      assert.equal(await runOf(vm.id), run);
      await assertSettled(vm, args);
    });

    it("sees a change made only to the running VM, and undoes it", async () => {
      await virsh("detach-disk", vm.id, "sdb", "--live");
      assert.equal(await vm.refresh(), "changed");
      await vm.up(args);
      assert.deepEqual(disksIn(await liveXml(vm.id)), disksIn(await definedXml(vm.id)));
      await assertSettled(vm, args);
    });

    it("carries on from state, with no restart, when someone has erased its metadata", async () => {
      const [run, { diskPaths, macs }] = [await runOf(vm.id), vm.outputs];
      await virsh("metadata", vm.id, "urn:pulumi-private-cloud:domain", "--remove", "--config");
      await assertSettled(vm, args);
      await change({ disks: [{ sizeGiB: 0.03 }, ...args.disks.slice(1)] });
      assert.deepEqual([await runOf(vm.id), vm.outputs.diskPaths, vm.outputs.macs], [run, diskPaths, macs]);
    });

    it("resumes it when someone has paused it, and starts it when someone has stopped it", async () => {
      for (const command of ["suspend", "destroy"]) {
        await virsh(command, vm.id);
        assert.equal(await vm.refresh(), "changed");
        await vm.up(args);
        assert.equal(await virsh("domstate", vm.id), "running");
      }
    });

    it("does not let a managed save bring back the hardware from before", async () => {
      await virsh("managedsave", vm.id);
      assert.match((await change({ memoryMiB: 72 })).warnings, /will be started/);
      assert.equal(memoryMiBIn(await liveXml(vm.id)), 72);
    });

    it("stops it with running: false", async () => {
      assert.equal((await change({ running: false, memoryMiB: 80 })).warnings, "");
      assert.deepEqual([await virsh("domstate", vm.id), vm.outputs.state], ["shut off", "shutoff"]);
      assert.equal((await imageInfo(vm.outputs.diskPaths[0]))["virtual-size"], 31 * 2 ** 20);
    });
  });

  describe("behind Pulumi's back", () => {
    const args = {
      ...STOPPED,
      cpuset: "0",
      cpuMode: "maximum",
      firmware: "bios",
      machine: "q35",
      disks: [{ sizeGiB: 0.01 }, { sizeGiB: 0.02 }],
      nics: [{ network: "default" }, { bridge: "br9" }],
    };
    let vm;
    before(() => (vm = newVm()).up({ ...args, name: vm.name }));
    const edit = async (from: string | RegExp, to: string) => {
      const xml = await virsh("dumpxml", vm.id);
      assert.notEqual(xml.replace(from, to), xml);
      await virsh("define", xmlFile(xml.replace(from, to)));
    };
    const hardware = async () => {
      const domain = await definedXml(vm.id);
      const parts = [
        "name",
        "vcpu",
        "memory",
        "cpu",
        "os",
        "devices/graphics",
        "devices/rng/backend",
        "devices/serial",
      ];
      return [
        parts.map((path) => find(domain, path)),
        disksIn(domain),
        nicsIn(domain).sort((a, b) => a.source!.localeCompare(b.source!)),
      ];
    };

    const drifts = {
      "its CPUs": () =>
        virsh("setvcpus", vm.id, "3", "--maximum", "--config").then(() =>
          virsh("setvcpus", vm.id, "3", "--config"),
        ),
      "its most memory": () => virsh("setmaxmem", vm.id, "128M", "--config"),
      "its CPU set": () => edit("cpuset='0'", "cpuset='1'"),
      "its CPU mode": () => edit(/<cpu mode.*/, ""),
      "its firmware": () => edit("<os>", "<os firmware='efi'>"),
      "its name": () => virsh("domrename", vm.id, uniqueName("other")),
      "its RNG": () => edit("/dev/urandom", "/dev/random"),
      "a VNC server": () => edit("</devices>", "<graphics type='vnc' passwd='theirs'/></devices>"),
      "a NIC's bridge": () => edit("br9", "br8"),
      "a detached NIC": () =>
        virsh("detach-interface", vm.id, "network", "--mac", vm.outputs.macs[0], "--config"),
      "a detached disk": () => virsh("detach-disk", vm.id, "vda", "--config"),
    };
    for (const [what, drift] of Object.entries(drifts)) {
      it(`is seen and undone for ${what}`, async () => {
        const before = await hardware();
        await drift();
        assert.equal(await vm.refresh(), "changed");
        const seen = vm.state;
        await vm.refresh();
        assert.deepEqual(vm.state, seen);
        assert.equal((await vm.up({ ...args, name: vm.name })).step, "update");
        assert.deepEqual(await hardware(), before);
        assert.equal(await vm.refresh(), "same");
        assert.ok(!vm.transcript.includes("theirs"));
      });
    }

    it("is seen and undone for autostart", async () => {
      await virsh("autostart", vm.id);
      assert.equal(await vm.refresh(), "changed");
      await vm.up({ ...args, name: vm.name });
      assert.match(await virsh("dominfo", vm.id), /Autostart: +disable/);
    });

    it("is left alone where the program says nothing", async () => {
      await virsh("desc", vm.id, "--config", "theirs & kept");
      await virsh("attach-interface", vm.id, "bridge", "br7", "--config");
      await virsh("attach-disk", vm.id, "/srv/theirs.img", "vdz", "--config", "--sourcetype", "file");
      assert.equal(await vm.refresh(), "same");
      await vm.up({
        ...args,
        name: vm.name,
        memoryMiB: 70,
        nics: [args.nics[1]],
        disks: [...args.disks, { sizeGiB: 0.01 }],
      });
      const domain = await definedXml(vm.id);
      assert.equal(textAt(domain, "description"), "theirs & kept");
      assert.deepEqual(
        nicsIn(domain).map(({ source }) => source),
        ["br9", "br7"],
      );
      assert.ok(disksIn(domain).some(({ path }) => path === "/srv/theirs.img"));
    });
  });

  it("makes nothing twice when Pulumi never recorded an update, and can take it back", async () => {
    const vm = newVm();
    const args = { ...STOPPED, disks: [{ sizeGiB: 0.01 }], nics: [{ network: "default" }] };
    const more = { ...STOPPED, disks: [...args.disks, ...args.disks], nics: [...args.nics, ...args.nics] };
    await vm.up(args);
    const { state } = vm;
    await vm.up(more);
    const updated = await virsh("dumpxml", vm.id);
    vm.state = state;
    await vm.up(more);
    assert.equal(await virsh("dumpxml", vm.id), updated);

    const [, added] = vm.outputs.diskPaths;
    vm.state = state;
    assert.equal(await vm.refresh(), "changed");
    await vm.up(args);
    await virsh("vol-delete", added);
    const domain = await definedXml(vm.id);
    assert.deepEqual([disksIn(domain).length, nicsIn(domain).length], [1, 1]);
  });

  it("refuses a MAC that another VM has, and replaces delete-first to keep its own", async () => {
    const [first, second] = [newVm(), newVm()];
    const args = {
      ...STOPPED,
      nics: [{ network: "default", mac: randomMac() }],
    };
    await first.up(args);
    await assert.rejects(
      second.up(args),
      new RegExp(`nics\\[0\\].mac: .* taken by the VM ${first.outputs.name}`),
    );
    assert.equal(second.state, undefined);
    await assert.rejects(first.up(args, { replace: true }), /deleteBeforeReplace/);
    assert.equal((await first.up({ ...args, arch: "i686" })).deleteFirst, true);
    assert.equal(nicsIn(await definedXml(first.id))[0].mac, args.nics[0].mac);
  });

  it("gives a MAC or a volume to only one of two VMs that ask at once", async () => {
    const volume = join(scratchFolder(), "shared.raw");
    writeFileSync(volume, Buffer.alloc(4096));
    for (const shared of [
      { nics: [{ network: "default", mac: randomMac() }] },
      { disks: [{ volume, format: "raw" }] },
    ]) {
      const ups = await Promise.allSettled([newVm(), newVm()].map((vm) => vm.up({ ...STOPPED, ...shared })));
      const refused = ups.filter((up) => up.status === "rejected");
      assert.equal(refused.length, 1);
      assert.match(refused[0].reason.message, /is taken by the VM/);
    }
  });
});
