import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { attributeAt, find, findAll, textAt } from "../../../provider/libvirt/xml";
import { run } from "../../support/child-process";
import {
  assertSettled,
  definedXml,
  disksIn,
  IDLE,
  liveXml,
  memoryMiBIn,
  nicsIn,
  poolFolder,
  randomMac,
  STOPPED,
  useDomains,
  validateEveryDefinition,
} from "../../support/domains";
import { labSetting, uniqueName } from "../../support/scratch";
import { virsh, xmlFile } from "../../support/virsh";
import { assertNoTrace } from "../../support/wire";

const attributes = (domain, path) => ({ ...find(domain, path)?.attributes });

/** The file that the lab's libvirtd sees at this path. */
const onHost = (path: string) =>
  path.replace("/var/lib/libvirt", join(labSetting("LAB_STATE"), "libvirt/lib"));

describe("a VM's hardware", () => {
  validateEveryDefinition();
  const newVm = useDomains();

  it("has the documented defaults, and warns of emulation", async () => {
    const vm = newVm();
    const args = { shutdownTimeoutSeconds: 0 };
    assert.match((await vm.preview(args)).warnings, /offers no KVM.*emulated/);
    await vm.up(args);
    const domain = await liveXml(vm.id);
    assert.equal(domain.attributes.type, "qemu");
    assert.match(attributeAt(domain, "os/type", "machine")!, /^pc-q35-/);
    assert.deepEqual([textAt(domain, "vcpu"), memoryMiBIn(domain)], ["1", 1024]);
    assert.equal(textAt(domain, "devices/rng/backend"), "/dev/urandom");
    assert.equal(attributeAt(domain, "devices/serial", "type"), "pty");
    assert.equal(attributeAt(domain, "devices/channel/target", "name"), "org.qemu.guest_agent.0");
    assert.deepEqual([findAll(domain, "devices/graphics"), nicsIn(domain)], [[], []]);
    assert.match(await virsh("dominfo", vm.id), /State: +running[^]*Autostart: +enable/);
    assert.deepEqual(
      disksIn(domain).map(({ device, bus }) => [device, bus]),
      [["cdrom", "scsi"]],
    );
    await assertSettled(vm, args);
    await vm.destroy();
  });

  it("is set by every field, passes virt-xml-validate, and goes back to the defaults", async () => {
    const vm = newVm();
    const [mac, interfaceId] = [randomMac(), crypto.randomUUID()];
    const args = {
      ...STOPPED,
      arch: "i686",
      machine: "pc",
      vcpus: 2,
      maxVcpus: 4,
      cpuset: "0-1,^1",
      cpuMode: "maximum",
      memoryMiB: 100,
      nics: [
        { network: "default", mac: mac.toUpperCase(), model: "e1000" },
        { bridge: "br-int", virtualport: { type: "openvswitch", interfaceId } },
      ],
      rng: { backend: "/dev/random", rate: { bytes: 1024, periodMs: 500 } },
      vnc: { listen: "127.0.0.2", port: 5987, password: "s3cr3t" },
      console: { logPath: "/var/log/libvirt/console.log" },
      guestAgent: false,
    };
    await vm.up(args);
    await run("virt-xml-validate", xmlFile(await virsh("dumpxml", vm.id)), "domain");
    let domain = await definedXml(vm.id);
    assert.match(JSON.stringify(attributes(domain, "os/type")), /"i686".*"pc-i440fx-/);
    assert.deepEqual(attributes(domain, "vcpu"), { placement: "static", cpuset: "0", current: "2" });
    assert.deepEqual([textAt(domain, "vcpu"), attributeAt(domain, "cpu", "mode")], ["4", "maximum"]);
    assert.deepEqual(nicsIn(domain), [
      { mac, source: "default", model: "e1000" },
      { mac: vm.outputs.macs[1], source: "br-int", model: "virtio" },
    ]);
    assert.equal(attributeAt(domain, "devices/interface/virtualport/parameters", "interfaceid"), interfaceId);
    assert.equal(textAt(domain, "devices/rng/backend"), "/dev/random");
    assert.deepEqual(attributes(domain, "devices/rng/rate"), { bytes: "1024", period: "500" });
    assert.deepEqual(attributes(domain, "devices/graphics"), {
      type: "vnc",
      port: "5987",
      autoport: "no",
      listen: "127.0.0.2",
      passwd: "s3cr3t",
    });
    assert.equal(attributeAt(domain, "devices/serial/log", "file"), args.console.logPath);
    assert.equal(find(domain, "devices/channel"), undefined);
    await assertSettled(vm, args);

    await vm.up({ ...args, memoryMiB: 101 });
    assert.equal(attributeAt(await definedXml(vm.id), "devices/graphics", "passwd"), "s3cr3t");
    assertNoTrace("s3cr3t", vm.transcript);

    assert.equal((await vm.up({ ...STOPPED, vnc: true })).step, "update");
    domain = await definedXml(vm.id);
    assert.deepEqual([textAt(domain, "vcpu"), attributes(domain, "vcpu")], ["1", { placement: "static" }]);
    assert.equal(attributeAt(domain, "cpu", "mode"), "maximum");
    assert.deepEqual(attributes(domain, "devices/graphics"), {
      type: "vnc",
      port: "-1",
      autoport: "yes",
      listen: "127.0.0.1",
    });
    assert.deepEqual(
      [nicsIn(domain), find(domain, "devices/rng/rate"), find(domain, "devices/serial/log")],
      [[], undefined, undefined],
    );
    assert.ok(find(domain, "devices/channel"));

    const bare = { ...STOPPED, rng: false, console: false };
    await vm.up(bare);
    domain = await definedXml(vm.id);
    assert.deepEqual(
      ["rng", "serial", "console", "graphics"].filter((kind) => find(domain, `devices/${kind}`)),
      [],
    );
    await assertSettled(vm, bare);
  });

  it("moves between machine families, and still starts", async () => {
    const vm = newVm();
    const args = { ...IDLE, disks: [{ sizeGiB: 0.01 }], nics: [{ network: "default" }] };
    await vm.up({ ...args, running: false });
    for (const [machine, real] of [
      ["pc", /^pc-i440fx/],
      ["q35", /^pc-q35/],
    ] as const) {
      assert.equal((await vm.up({ ...args, machine })).step, "update");
      assert.match(attributeAt(await liveXml(vm.id), "os/type", "machine")!, real);
    }
    await assertSettled(vm, { ...args, machine: "q35" });
    assert.equal((await vm.preview({ ...args, arch: "x86_64" })).step, "update");
    assert.deepEqual((await vm.preview({ ...args, arch: "i686" })).replaces, ["arch"]);
    await vm.destroy();
  });

  it("keeps an EFI VM's NVRAM through a restart and a new name, and deletes it with the VM", async () => {
    const vm = newVm();
    const args = { ...IDLE, firmware: "efi" };
    await vm.up(args);
    const nvram = textAt(await liveXml(vm.id), "os/nvram")!;
    assert.equal(attributeAt(await liveXml(vm.id), "os/loader", "secure") === "yes", false);
    await assertSettled(vm, args);

    const [id, name] = [vm.id, uniqueName("renamed")];
    assert.match(
      (await vm.up({ ...args, name, memoryMiB: 80 })).warnings,
      /restarted for memoryMiB and name/,
    );
    assert.equal(await virsh("domuuid", name), id);
    assert.equal(textAt(await liveXml(id), "os/nvram"), nvram);
    assert.ok(existsSync(onHost(nvram)));
    await vm.destroy();
    assert.ok(!existsSync(onHost(nvram)));
  });

  it("takes Secure Boot or a loader of the user's choice, and goes back to BIOS", async () => {
    const vm = newVm();
    await vm.up({ ...IDLE, loader: { secure: true } });
    assert.equal(attributeAt(await liveXml(vm.id), "os/loader", "secure"), "yes");
    await assertSettled(vm, { ...IDLE, loader: { secure: true } });
    await vm.destroy();

    const loader = {
      path: "/usr/share/OVMF/OVMF_CODE_4M.fd",
      nvramTemplate: "/usr/share/OVMF/OVMF_VARS_4M.fd",
    };
    await vm.up({ ...STOPPED, loader });
    const domain = await definedXml(vm.id);
    assert.equal(textAt(domain, "os/loader"), loader.path);
    assert.deepEqual(attributes(domain, "os/loader"), { readonly: "yes", type: "pflash" });
    assert.equal(attributeAt(domain, "os/nvram", "template"), loader.nvramTemplate);
    await assertSettled(vm, { ...STOPPED, loader });
    await vm.up(STOPPED);
    assert.equal(find(await definedXml(vm.id), "os/loader"), undefined);
  });

  it("keeps names and paths with markup, quotes, spaces and accents as text", async () => {
    const odd = `a <b> &amp; "c" 'd' é`;
    const vm = newVm();
    const logPath = join(await poolFolder(), "..", `${odd}.log`);
    const args = {
      ...STOPPED,
      name: `${vm.name} ${odd}`,
      disks: [{ name: odd, sizeGiB: 0.01 }],
      console: { logPath },
    };
    await vm.up(args);
    const domain = await definedXml(vm.id);
    assert.equal(await virsh("domname", vm.id), args.name);
    assert.equal(attributeAt(domain, "devices/serial/log", "file"), logPath);
    const [{ path }] = disksIn(domain);
    assert.ok(path.endsWith(`${odd}.qcow2`) && readFileSync(path).length > 0);
    await assertSettled(vm, args);
    await vm.destroy();
    assert.ok(!existsSync(path));
  });

  describe("from extraXml", () => {
    const watchdog = "<watchdog model='i6300esb' action='reset'/>";
    const extraXml = `
      <description>R &amp; D</description>
      <memtune><hard_limit unit='G'>2</hard_limit></memtune>
      <features><pae/></features>
      <clock offset='localtime'><timer name='hpet' present='no'/></clock>
      <os><boot dev='network'/><boot dev='hd'/></os>
      <qemu:commandline><qemu:arg value='-no-user-config'/></qemu:commandline>
      ${watchdog}
      <devices>
        <memballoon model='none'/>
        <rng model='virtio'><backend model='builtin'/></rng>
        <hostdev mode='subsystem' type='pci' managed='yes'><source><address bus='6' slot='2' function='0'/></source></hostdev>
      </devices>`;
    const plain = { ...STOPPED, disks: [{ sizeGiB: 0.01 }] };
    const args = { ...plain, extraXml };
    let vm;
    before(() => (vm = newVm()).up(args));

    it("adds devices and merges the rest, with no drift from what libvirt rewrites", async () => {
      const domain = await definedXml(vm.id);
      assert.equal(textAt(domain, "description"), "R & D");
      assert.equal(textAt(domain, "memtune/hard_limit"), String(2 * 2 ** 20));
      assert.ok(
        find(domain, "features/pae") && find(domain, "features/acpi") && find(domain, "devices/hostdev"),
      );
      assert.equal(attributeAt(domain, "clock", "offset"), "localtime");
      assert.deepEqual(
        findAll(domain, "os/boot").map((boot) => boot.attributes.dev),
        ["network", "hd"],
      );
      assert.equal(attributeAt(domain, "qemu:commandline/qemu:arg", "value"), "-no-user-config");
      assert.equal(attributeAt(domain, "devices/memballoon", "model"), "none");
      assert.equal(findAll(domain, "devices/rng").length, 2);
      await assertSettled(vm, args);
      assert.equal((await vm.preview({ ...args, extraXml: extraXml.replace(/\n */g, "") })).step, "same");
    });

    it("is repaired where someone has changed it", async () => {
      const xml = await virsh("dumpxml", vm.id);
      await virsh("define", xmlFile(xml.replace("action='reset'", "action='pause'").replace("<pae/>", "")));
      assert.equal(await vm.refresh(), "changed");
      await vm.up(args);
      const domain = await definedXml(vm.id);
      assert.deepEqual(
        findAll(domain, "devices/watchdog").map((one) => one.attributes.action),
        ["reset"],
      );
      assert.ok(find(domain, "features/pae"));
      await assertSettled(vm, args);
    });

    it("refuses an element that libvirt would drop in silence, and keeps the VM as it was", async () => {
      const before = await virsh("dumpxml", vm.id);
      await assert.rejects(
        vm.up({ ...args, extraXml: "<memtuning/>" }),
        /extraXml: does not fit libvirt's domain schema.*memtuning/,
      );
      assert.equal(await virsh("dumpxml", vm.id), before);
    });

    it("is taken out again, and nothing else with it", async () => {
      await vm.up({ ...plain, extraXml: pulumi.secret(watchdog) });
      const domain = await definedXml(vm.id);
      const gone = [
        "description",
        "memtune",
        "features/pae",
        "clock/timer",
        "os/boot",
        "qemu:commandline",
        "devices/hostdev",
      ];
      assert.deepEqual(
        gone.filter((path) => find(domain, path)),
        [],
      );
      assert.ok(
        find(domain, "features/acpi") &&
          find(domain, "devices/watchdog") &&
          find(domain, "devices/disk/boot"),
      );
      assert.equal(attributeAt(domain, "clock", "offset"), "utc");
      assert.equal(attributeAt(domain, "devices/memballoon", "model"), "virtio");
      assert.deepEqual(
        findAll(domain, "devices/rng").map((rng) => textAt(rng, "backend")),
        ["/dev/urandom"],
      );
    });
  });
});
