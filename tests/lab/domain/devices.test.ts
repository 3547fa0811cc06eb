/** The typed devices, on VMs that stay off. tests/slow/devices.test.ts has them in running guests. */
import assert from "node:assert/strict";
import { attributeAt, find, findAll, renderXml } from "../../../provider/libvirt/xml";
import {
  assertSettled,
  bridgeOfDefault,
  definedXml,
  disksIn,
  IDLE,
  STOPPED,
  undefine,
  useDomains,
  validateEveryDefinition,
} from "../../support/domains";
import { uniqueName } from "../../support/scratch";
import { virsh, xmlFile } from "../../support/virsh";

const attributes = (domain, path: string) => findAll(domain, path).map((one) => ({ ...one.attributes }));
const kindsIn = (domain) =>
  ["hostdev", "filesystem", "tpm"].filter((kind) => find(domain, `devices/${kind}`));

function bootOrderIn(domain) {
  const devices = [...findAll(domain, "devices/disk"), ...findAll(domain, "devices/interface")];
  const placeOf = (device) => Number(attributeAt(device, "boot", "order"));
  return devices
    .filter(placeOf)
    .sort((a, b) => placeOf(a) - placeOf(b))
    .map((device) => attributeAt(device, "target", "dev") ?? "nic");
}

async function edit(id: string, change: (xml: string) => string) {
  await virsh("define", xmlFile(change(await virsh("dumpxml", "--inactive", id))));
}

const BY_HAND = `
  <tpm model='tpm-tis'><backend type='emulator' version='2.0'/></tpm>
  <filesystem type='mount' accessmode='squash'><source dir='/srv/a'/><target dir='a'/></filesystem>
  <hostdev mode='subsystem' type='usb'><source><vendor id='0xfff0'/><product id='0x0001'/></source></hostdev>`;
const SAME_TYPED = {
  tpm: { model: "tpm-tis" },
  sharedFolders: [{ path: "/srv/a", tag: "a", driver: "9p" }],
  hostDevices: [{ usb: "fff0:0001" }],
};

describe("a VM's typed devices", () => {
  validateEveryDefinition();
  const newVm = useDomains();

  describe("all at once", () => {
    const plain = { ...STOPPED, seed: "cloud-init", disks: [{ sizeGiB: 0.01 }, { sizeGiB: 0.01 }] };
    const port = { bridge: "br-int", virtualport: { type: "openvswitch" } };
    const args = {
      ...plain,
      bootOrder: ["network", "cdrom", "hd"],
      nics: [
        {
          direct: { device: "lo" },
          bandwidth: { inbound: { averageKBps: 100, peakKBps: 200, burstKiB: 64 } },
        },
        { ...port, vlan: 42 },
      ],
      hostDevices: [{ pci: "EE:1f.7" }, { usb: "FFF0:0001" }, { usb: "099.010" }],
      sharedFolders: [
        { path: "/srv/a <&> b/", tag: "a" },
        { path: "/srv/b", tag: "b", driver: "9p", readonly: true },
      ],
      tpm: true,
    };
    let vm;

    it("are defined, with a warning for what the host lacks", async () => {
      const { warnings } = await (vm = newVm()).up(args);
      assert.match(warnings, /could not be started.*hostDevices\[0\]: the host has no device EE:1f.7/);
      const domain = await definedXml(vm.id);
      assert.deepEqual(bootOrderIn(domain), ["nic", "nic", "vda", "vdb"]);
      assert.deepEqual(attributes(domain, "devices/interface/source")[0], { dev: "lo", mode: "bridge" });
      assert.deepEqual(attributes(domain, "devices/interface/bandwidth/inbound"), [
        { average: "100", peak: "200", burst: "64" },
      ]);
      assert.deepEqual(attributes(domain, "devices/interface/vlan/tag"), [{ id: "42" }]);
      assert.deepEqual(attributes(domain, "devices/hostdev/source/address"), [
        { domain: "0x0000", bus: "0xee", slot: "0x1f", function: "0x7" },
        { bus: "99", device: "10" },
      ]);
      assert.equal(attributeAt(domain, "devices/hostdev/source/vendor", "id"), "0xfff0");
      assert.match(attributeAt(domain, "devices/filesystem/source", "dir")!, /^\/srv\/a <&> b/);
      assert.deepEqual(attributes(domain, "devices/filesystem/driver"), [{ type: "virtiofs" }]);
      assert.equal(findAll(domain, "devices/filesystem/readonly").length, 1);
      assert.equal(attributeAt(domain, "memoryBacking/access", "mode"), "shared");
      assert.equal(attributeAt(domain, "devices/tpm", "model"), "tpm-crb");
      await assertSettled(vm, args);
    });

    it("are read back by a refresh, and repaired", async () => {
      const before = await definedXml(vm.id);
      await edit(vm.id, (xml) =>
        xml
          .replace("mode='bridge'", "mode='vepa'")
          .replace("id='42'", "id='43'")
          .replace("average='100'", "average='150'")
          .replace("tpm-crb", "tpm-tis")
          .replace("/srv/b", "/srv/c")
          .replace(/<hostdev mode='subsystem' type='pci'.*?<\/hostdev>/s, "")
          .replaceAll(/order='([12])'/g, "order='1$1'"),
      );
      assert.equal(await vm.refresh(), "changed");
      const { nics, tpm, sharedFolders, hostDevices, bootOrder } = vm.outputs;
      assert.deepEqual(
        [
          nics[0].direct.mode,
          nics[0].bandwidth.inbound.averageKBps,
          nics[1].vlan,
          tpm.model,
          sharedFolders[1].path,
        ],
        ["vepa", 150, 43, "tpm-tis", "/srv/c"],
      );
      assert.deepEqual([hostDevices, bootOrder], [args.hostDevices.slice(1), ["hd", "network"]]);
      assert.doesNotMatch((await vm.up(args)).warnings, /loses the keys/);
      const after = await definedXml(vm.id);
      for (const path of ["interface", "tpm", "disk", "filesystem/source"])
        assert.deepEqual(findAll(after, `devices/${path}`), findAll(before, `devices/${path}`));
      assert.equal(findAll(after, "devices/hostdev").length, 3);
    });

    it("are changed, and a new disk takes its place in the boot order", async () => {
      const { macs } = vm.outputs;
      const next = {
        ...args,
        bootOrder: ["hd", "network"],
        disks: [...args.disks, { sizeGiB: 0.01 }],
        nics: [{ network: "default" }, { ...port, vlan: { trunk: [20, 10], native: 5 } }],
        tpm: { version: "1.2" },
      };
      assert.match((await vm.up(next)).warnings, /loses the keys in its TPM/);
      const domain = await definedXml(vm.id);
      assert.deepEqual(bootOrderIn(domain), ["vda", "vdb", "vdc", "nic", "nic"]);
      assert.deepEqual([vm.outputs.macs, find(domain, "devices/interface/bandwidth")], [macs, undefined]);
      assert.deepEqual(attributes(domain, "devices/interface/vlan/tag"), [
        { id: "20" },
        { id: "10" },
        { id: "5", nativeMode: "untagged" },
      ]);
      assert.deepEqual(attributes(domain, "devices/tpm/backend"), [{ type: "emulator", version: "1.2" }]);
      await assertSettled(vm, next);
    });

    it("are taken out, while what others have added stays", async () => {
      const theirs =
        "<hostdev mode='subsystem' type='usb'><source><address bus='9' device='9'/></source></hostdev>";
      await edit(vm.id, (xml) =>
        xml
          .replace("</devices>", `${theirs}</devices>`)
          .replace("</interface>", "<bandwidth><outbound average='7'/></bandwidth></interface>"),
      );
      assert.equal(await vm.refresh(), "same");
      await vm.up({
        ...plain,
        disks: [...args.disks, { sizeGiB: 0.01 }],
        nics: [{ network: "default" }, port],
      });
      const domain = await definedXml(vm.id);
      assert.deepEqual(bootOrderIn(domain), ["vda", "vdb", "vdc"]);
      assert.deepEqual(attributes(domain, "devices/hostdev/source/address"), [{ bus: "9", device: "9" }]);
      assert.equal(attributeAt(domain, "devices/interface/bandwidth/outbound", "average"), "7");
      assert.deepEqual(
        [kindsIn(domain), find(domain, "memoryBacking"), find(domain, "devices/interface/vlan")],
        [["hostdev"], undefined, undefined],
      );
      assert.equal(disksIn(domain).length, 4);
    });
  });

  it("leave the same devices in extraXml alone, and take them over from it and back in one update", async () => {
    const vm = newVm();
    const shared = `<memoryBacking><access mode='shared'/><source type='memfd'/></memoryBacking>
      <filesystem type='mount'><driver type='virtiofs'/><source dir='/srv/v'/><target dir='v'/></filesystem>`;
    const args = { ...STOPPED, extraXml: BY_HAND + shared };
    const typed = {
      ...STOPPED,
      ...SAME_TYPED,
      sharedFolders: [...SAME_TYPED.sharedFolders, { path: "/srv/v", tag: "v" }],
    };
    const devices = async () => {
      const domain = await definedXml(vm.id);
      return ["tpm", "filesystem", "hostdev"].map((kind) => findAll(domain, `devices/${kind}`));
    };
    await vm.up(args);
    const before = await devices();
    await vm.up({ ...args, memoryMiB: 65, tpm: false, hostDevices: [], sharedFolders: [] });
    assert.deepEqual(await devices(), before);
    for (const next of [typed, args]) {
      assert.doesNotMatch((await vm.up(next)).warnings, /loses the keys/);
      assert.deepEqual(
        (await devices()).map(({ length }) => length),
        [1, 2, 1],
      );
      await assertSettled(vm, next);
    }
  });

  it("stay on an imported VM that does not declare them, and are read where it does", async () => {
    const name = uniqueName("hand");
    const xml = `<domain type='qemu'><name>${name}</name><memory unit='MiB'>64</memory>
      <os><type>hvm</type><boot dev='network'/><boot dev='hd'/></os>
      <devices>${BY_HAND}<interface type='direct'><source dev='lo' mode='passthrough'/>
        <vlan><tag id='7'/></vlan><bandwidth><inbound average='9'/></bandwidth></interface></devices></domain>`;
    await virsh("define", xmlFile(xml));
    try {
      const hardware = async () => {
        const domain = await definedXml(name);
        return renderXml(find(domain, "os")!, find(domain, "devices")!);
      };
      const [before, vm] = [await hardware(), newVm()];
      const nic = { direct: { device: "lo" } };
      await assert.rejects(
        vm.preview({ nics: [{ ...nic, vlan: 8 }], tpm: false }, { import: name }),
        /vlan|nics/,
      );
      await vm.up({ nics: [nic] }, { import: name });
      await vm.up({ nics: [nic], memoryMiB: 65 }, { import: name });
      assert.equal(await hardware(), before);

      const nics = [{ ...nic, vlan: 7, bandwidth: { inbound: { averageKBps: 9 } } }];
      const declared = { ...SAME_TYPED, tpm: true, nics, bootOrder: ["network", "hd"], running: false };
      const second = newVm();
      await second.up(declared, { import: name });
      assert.equal(await second.refresh(), "same");
      await second.up({ nics: [nic] }, { import: name });
      assert.equal(await hardware(), before);
      second.state = vm.state = undefined;
    } finally {
      await undefine(name);
    }
  });

  it("are refused in the preview where the host cannot provide them, or the program contradicts itself", async () => {
    const bridge = await bridgeOfDefault();
    const folder = { path: "/srv", tag: "a" };
    const cases: [object, RegExp][] = [
      [
        { nics: [{ direct: { device: "labbr" } }] },
        /^nics\[0\].direct.device: the host has no network device.*labbr[01]/,
      ],
      [{ nics: [{ network: "default", vlan: 5 }] }, /^nics\[0\].vlan: the network "default" cannot tag/],
      [{ nics: [{ bridge, vlan: 5 }] }, /^nics\[0\].vlan: a Linux bridge tags only from libvirt 11/],
      [{ nics: [{ direct: { device: bridge }, vlan: 5 }] }, /^nics\[0\].vlan: macvtap can tag only/],
      [{ nics: [{ bridge, vlan: 4095 }] }, /^nics\[0\].vlan: /],
      [{ nics: [{ bridge, direct: { device: bridge } }] }, /^nics\[0\]: needs either/],
      [{ nics: [{ bridge, bandwidth: { inbound: { averageKBps: 9, peakKBps: 8 } } }] }, /peakKBps: is less/],
      [{ hostDevices: [{ pci: "ee:1f.7" }] }, /^hostDevices\[0\]: the host has no device ee:1f.7/],
      [{ hostDevices: [{ usb: "fff0:0001" }] }, /^hostDevices\[0\]: the host has no device fff0:0001/],
      [
        { hostDevices: [{ pci: "0000:00:00.0" }] },
        /^hostDevices\[0\]: the host cannot pass PCI devices through/,
      ],
      [{ hostDevices: [{ pci: "6:0" }] }, /^hostDevices\[0\].pci: must be an address/],
      [{ hostDevices: [{}] }, /^hostDevices\[0\]: needs either pci or usb/],
      [{ hostDevices: [{ pci: "ee:00.0" }, { pci: "0000:EE:00.0" }] }, /^hostDevices\[1\]: is the same/],
      [{ sharedFolders: [{ ...folder, readonly: true }] }, /^sharedFolders\[0\].readonly: .*libvirt 11.*9p/],
      [{ sharedFolders: [folder, folder] }, /^sharedFolders\[1\].tag: is that of/],
      [{ tpm: { model: "tpm-spapr" } }, /^tpm.model: the host has no "tpm-spapr"/],
      [{ tpm: true, extraXml: BY_HAND }, /^tpm: is in extraXml too/],
      [{ sharedFolders: [folder], extraXml: BY_HAND }, /^sharedFolders\[0\].tag: is in extraXml too/],
      [{ bootOrder: ["hd"], extraXml: "<os><boot dev='hd'/></os>" }, /^bootOrder: is in extraXml too/],
    ];
    for (const [args, message] of cases)
      await assert.rejects(newVm().preview({ ...IDLE, ...args }), { message });
  });
});
