import assert from "node:assert/strict";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { attributeAt, find, textAt } from "../../../provider/libvirt/xml";
import { run } from "../../support/child-process";
import {
  assertSettled,
  definedXml,
  disksIn,
  domainsNamed,
  liveXml,
  memoryMiBIn,
  nicsIn,
  runOf,
  STOPPED,
  undefine,
  useDomains,
  validateEveryDefinition,
  volumesOf,
} from "../../support/domains";
import { labSetting, uniqueName } from "../../support/scratch";
import { imageInfo, virsh, xmlFile } from "../../support/virsh";

describe("a VM made by hand", () => {
  validateEveryDefinition();
  const newVm = useDomains();
  const name = uniqueName("hand");
  let folder, disk, vm, id, args;

  before(async () => {
    folder = join(labSetting("LAB_STATE"), name);
    mkdirSync(folder);
    disk = join(folder, "system.qcow2");
    await run("qemu-img", "create", "-f", "qcow2", disk, "64M");
    await virsh(
      "define",
      xmlFile(`
      <domain type='qemu'>
        <name>${name}</name>
        <title>Old &amp; trusted</title>
        <metadata><app:owner xmlns:app='https://example.org/app'>ops</app:owner></metadata>
        <memory unit='MiB'>96</memory>
        <vcpu>2</vcpu>
        <os><type machine='pc'>hvm</type><boot dev='hd'/></os>
        <features><acpi/></features>
        <cpu><topology sockets='1' cores='2' threads='1'/></cpu>
        <devices>
          <disk type='file' device='cdrom'><target dev='hda' bus='ide'/></disk>
          <disk type='file'><driver name='qemu' type='qcow2' cache='unsafe'/><source file='${disk}'/><target dev='vda'/></disk>
          <interface type='network'><source network='default'/><model type='e1000'/></interface>
          <interface type='user'/>
          <serial type='pty'/>
          <graphics type='vnc' passwd='theirs' keymap='de'/>
        </devices>
      </domain>`),
    );
    await virsh("start", name);
    id = await virsh("domuuid", name);
    vm = newVm();
    args = {
      name,
      vcpus: 2,
      memoryMiB: 96,
      machine: "pc",
      vnc: true,
      pool: folder,
      shutdownTimeoutSeconds: 0,
      disks: [
        {
          name: "system",
          image: `${labSetting("LAB_FILES_URL")}/long-gone.qcow2`,
          sizeGiB: 1 / 16,
          format: "qcow2",
          clone: "full",
        },
      ],
      nics: [{ network: "default" }],
      seed: "qemu-nbd",
      saltMinion: { master: "salt" },
    };
  });

  after(async () => {
    for (const left of await domainsNamed(name)) await undefine(left);
    rmSync(folder, { recursive: true });
  });

  it("can be looked up by its name", async () => {
    const found = await newVm().get(name);
    const macs = nicsIn(await definedXml(id)).map(({ mac }) => mac);
    assert.deepEqual([found.id, found.state, found.macs, found.diskPaths], [id, "running", macs, [disk]]);
  });

  it("is not imported where the program says something else", async () => {
    const wrong = { ...args, memoryMiB: 128, nics: [{ bridge: "br0" }], disks: [{ sizeGiB: 1 }] };
    await assert.rejects(
      vm.up(wrong, { import: name }),
      /its memoryMiB is 96, its disks is .*0.0625.*its nics is .*"default"/,
    );
    assert.equal(vm.state, undefined);
  });

  it("is imported untouched, with no restart and no diff afterwards", async () => {
    const before = [await virsh("dumpxml", "--inactive", id), await runOf(id)];
    await vm.up(args, { import: name });
    assert.deepEqual([vm.id, vm.outputs.diskPaths], [id, [disk]]);
    assert.equal((await vm.up(args)).step, "same");
    await assertSettled(vm, args);
    assert.deepEqual([await virsh("dumpxml", "--inactive", id), await runOf(id)], before);
  });

  it("takes a field that says what is so already without a restart", async () => {
    const before = await runOf(id);
    const more = {
      arch: "x86_64",
      type: "qemu",
      cpuMode: "custom",
      firmware: "bios",
      rng: false,
      console: true,
      guestAgent: false,
    };
    assert.deepEqual(await vm.up((args = { ...args, ...more })), {
      step: "update",
      replaces: [],
      deleteFirst: false,
      warnings: "",
    });
    assert.equal(await runOf(id), before);
  });

  it("grows a disk that is in no pool and gains another, while it runs", async () => {
    const before = await runOf(id);
    args.disks = [
      { ...args.disks[0], sizeGiB: 1 / 8 },
      { name: "data", sizeGiB: 0.01, pool: "default" },
    ];
    await vm.up(args);
    assert.equal((await imageInfo(disk))["virtual-size"], 2 ** 27);
    assert.deepEqual(
      disksIn(await liveXml(id))
        .map(({ dev }) => dev)
        .sort(),
      ["hda", "vda", "vdb"],
    );
    assert.equal(await runOf(id), before);
  });

  it("keeps all that the program does not speak of through a change", async () => {
    const nics = nicsIn(await definedXml(id));
    await vm.up((args = { ...args, memoryMiB: 128, vcpus: 1 }));
    const domain = await liveXml(id);
    assert.deepEqual([memoryMiBIn(domain), textAt(domain, "vcpu")], [128, "1"]);
    assert.deepEqual(
      [textAt(domain, "title"), textAt(domain, "metadata/app:owner")],
      ["Old & trusted", "ops"],
    );
    assert.deepEqual(
      [attributeAt(domain, "devices/graphics", "passwd"), attributeAt(domain, "devices/graphics", "keymap")],
      ["theirs", "de"],
    );
    assert.deepEqual(nicsIn(domain), nics);
    assert.equal(attributeAt(domain, "os/boot", "dev"), "hd");
    assert.match(await virsh("dumpxml", id), /cache='unsafe'/);
    assert.match(await virsh("dominfo", id), /Autostart: +disable/);
    assert.equal(find(domain, "devices/rng"), undefined);
    assert.ok(!vm.transcript.includes("theirs"));
    await assertSettled(vm, args);
  });

  it("keeps what the program stops speaking of", async () => {
    const before = await virsh("dumpxml", id);
    const { memoryMiB, disks, nics, vnc, saltMinion, ...rest } = args;
    assert.equal((await vm.up(rest)).warnings, "");
    assert.equal(await virsh("dumpxml", id), before);
  });

  it("is deleted with only the volume that was made for it", async () => {
    await vm.destroy();
    assert.deepEqual([await domainsNamed(name), await volumesOf(id), existsSync(disk)], [[], [], true]);
    assert.ok(vm.warnings.includes(`Kept ${disk}`));
  });
});

describe("a clone of one of our VMs", () => {
  const newVm = useDomains();

  it("has no claim to the original's volumes", async () => {
    const [original, importer] = [newVm(), newVm()];
    await original.up({ ...STOPPED, disks: [{ sizeGiB: 0.01 }] });
    const xml = (await virsh("dumpxml", original.id))
      .replace(/<uuid>.*/, "")
      .replace(/<disk [^]*<\/disk>/, "");
    await virsh("define", xmlFile(xml.replace(/<name>.*/, `<name>${importer.name}</name>`)));
    await importer.up({}, { import: importer.name });
    await importer.destroy();
    assert.deepEqual(await volumesOf(original.id), original.outputs.diskPaths);
  });
});
