import assert from "node:assert/strict";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { attributeAt } from "../../../provider/libvirt/xml";
import { LibvirtDomain } from "../../../sdk";
import { run } from "../../support/child-process";
import { definedXml, disksIn, memoryMiBIn, nicsIn, undefine, useDomains } from "../../support/domains";
import { localFile, rawImage } from "../../support/images";
import { control, controlPillar } from "../../support/salt";
import { madeBySalt } from "../../support/salt-made";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { imageInfo, virsh } from "../../support/virsh";

describe("a control pillar in the lab", () => {
  const newVm = useDomains();
  const uri = labSetting("LIBVIRT_DEFAULT_URI");
  const image = localFile(rawImage(1 << 20));
  let folder: string;
  let bridge: string;

  /** The arguments of a node that uses every key that the lab's host can honour. */
  function webOf(domain: string, mac: string, { node = {}, ram = 128, dataMiB = 256, web = {} } = {}) {
    const pillar = controlPillar({
      cluster: {
        domain,
        seed: "cloud-init",
        enable_vnc: true,
        cloud_init: { user_data: { timezone: "UTC" } },
      },
      size: { ram, disk_profile: "two", net_profile: "two" },
      virt: {
        disk: { two: [{ system: { size: 100 } }, { data: { size: dataMiB, format: "raw" } }] },
        nic: {
          two: [
            { name: "a", bridge },
            { name: "b", network: "default", model: "e1000" },
          ],
        },
      },
      node: {
        image,
        machine: "pc",
        cpuset: "0",
        mac: { a: mac },
        rng: { backend: "/dev/urandom", model: "random", rate: { period: "1800", bytes: "1500" } },
        ...node,
      },
    });
    return control(pillar, { hosts: { kvm1: uri }, nodes: { web } }).vms.web;
  }
  const newMac = () => `AC:DE:${uniqueName("").slice(1).match(/../g)!.join(":").toUpperCase()}`;

  before(async () => {
    bridge = /Bridge: +(\S+)/.exec(await virsh("net-info", "default"))![1];
    folder = mkdtempSync(join(tmpdir(), "salt-images-"));
    chmodSync(folder, 0o755);
  });
  after(() => rmSync(folder, { recursive: true, force: true }));

  it("makes a VM with the pillar's hardware and full copies of its image", async () => {
    const [vm, mac] = [newVm(), newMac()];
    await vm.up(webOf(uniqueName("d"), mac, { node: { cpu_mode: "host-model" }, web: { running: false } }));
    const xml = await definedXml(vm.id);
    const [system, data] = await Promise.all(
      disksIn(xml)
        .slice(0, 2)
        .map(({ path }) => imageInfo(path)),
    );
    assert.deepEqual(
      [system, data].map((disk) => [disk.format, disk["virtual-size"] / 2 ** 20, disk["backing-filename"]]),
      [
        ["qcow2", 100, undefined],
        ["raw", 256, undefined],
      ],
    );
    const [first, second] = nicsIn(xml);
    assert.deepEqual(
      [first, second.model],
      [{ mac: mac.toLowerCase(), source: bridge, model: "virtio" }, "e1000"],
    );
    const attributes = [
      ["vcpu", "cpuset"],
      ["cpu", "mode"],
      ["devices/rng/rate", "period"],
      ["devices/graphics", "type"],
    ];
    assert.deepEqual(
      attributes.map(([path, name]) => attributeAt(xml, path, name)),
      ["0", "host-model", "1800", "vnc"],
    );
  });

  it("refuses to move a node to another host unless it may be replaced", async () => {
    const vm = newVm();
    const args = webOf(uniqueName("d"), newMac(), {
      web: { running: false, nics: [] },
      node: { mac: undefined },
    });
    await vm.up(args);
    const moved = { ...args, uri: labSetting("LAB_LIBVIRT_OTHER_URI") };
    await assert.rejects(vm.preview(moved), /replaceOnChanges/);
    assert.equal((await vm.preview(moved, { replaceOnChanges: ["uri"] })).step, "replace");
  });

  describe("with a running VM that the formula made", () => {
    const [domain, mac] = [uniqueName("d"), newMac()];
    const name = `web.${domain}`;
    const vm = new Subject(LibvirtDomain);
    const argsOf = (changes = {}) => webOf(domain, mac, { node: { img_dest: folder }, ...changes });

    before(async () => {
      const files = join(folder, name);
      mkdirSync(files);
      await run("qemu-img", "create", "-qf", "raw", join(files, "data.raw"), "256M");
      writeFileSync(join(files, "config-2.iso"), Buffer.alloc(1 << 16));
      await madeBySalt(name, folder, {
        memoryMiB: 128,
        diskMiB: 100,
        vcpu: "<vcpu cpuset='0'>1</vcpu>",
        rate: "<rate period='1800' bytes='1500'/>",
        devices: `
          <disk type='file' device='disk'>
            <source file='${files}/data.raw'/> <target dev='vdb' bus='virtio'/> <driver name='qemu' type='raw'/>
          </disk>
          <interface type='bridge'><source bridge='${bridge}'/><mac address='${mac}'/><model type='virtio'/></interface>
          <interface type='network'><source network='default'/><model type='e1000'/></interface>
          <graphics type='vnc' listen='127.0.0.2' autoport='yes'/>
          <disk type='file' device='cdrom'>
            <source file='${files}/config-2.iso'/> <target dev='hdc' bus='ide'/> <readonly/>
          </disk>`,
      });
    });
    after(() => undefine(name));

    it("names what differs from the pillar, and imports nothing", async () => {
      await assert.rejects(vm.up(argsOf({ ram: 256 }), { importIfExists: name }), /its memoryMiB is 128\. /);
      assert.equal(vm.state, undefined);
    });

    it("imports it unchanged, and sees no drift", async () => {
      const before = await virsh("dumpxml", name);
      await vm.up(argsOf(), { importIfExists: name });
      assert.equal(await vm.refresh(), "same");
      await vm.up(argsOf());
      assert.equal((await vm.preview(argsOf())).step, "same");
      assert.equal(await virsh("dumpxml", name), before);
    });

    it("then follows the pillar, keeping the disks and the drive where Salt put them", async () => {
      const before = await definedXml(name);
      await vm.up(argsOf({ ram: 192, dataMiB: 512, web: { restart: "never" } }));
      const after = await definedXml(name);
      assert.deepEqual(
        [memoryMiBIn(after), disksIn(after), nicsIn(after)],
        [192, disksIn(before), nicsIn(before)],
      );
      assert.equal((await imageInfo(disksIn(after)[1].path))["virtual-size"], 512 * 2 ** 20);
    });
  });

  const outside = process.env.OUTSIDE_INPUTS;
  if (outside) {
    it("makes the third node of the formula's own pillar, stopped", async () => {
      const text = readFileSync(join(outside, "salt/control_virt_custom.sls"), "utf8");
      const { ubuntu3 } = control(text, {
        hosts: Object.fromEntries(["node01", "node02", "node03"].map((host) => [`${host}.domain.com`, uri])),
        images: { "meowbuntu.qcom2": image, "snapshot.qcow": image },
        parameters: {
          "linux:system:repo": { ubuntu: { source: "deb u" }, mcp_saltstack: { source: "deb s" } },
        },
        nodes: { ubuntu3: { running: false, autostart: false, nics: [{ bridge }] } },
      }).vms;
      const vm = newVm();
      await vm.up({ ...ubuntu3, name: uniqueName("ubuntu3") });
      const disks = disksIn(await definedXml(vm.id));
      assert.deepEqual(
        disks.map(({ device }) => device),
        ["disk", "disk", "disk", "cdrom"],
      );
      const drive = readFileSync(disks[3].path, "latin1");
      for (const wanted of ["config01.dc01.domain.com", "192.168.0.161", "deb u"])
        assert.ok(drive.includes(wanted));
    });
  }
});
