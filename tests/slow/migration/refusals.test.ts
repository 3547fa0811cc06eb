/** What a preview refuses to move, and what it says instead. */
import assert from "node:assert/strict";
import { checkCpu } from "../../../provider/libvirt/domain/migration/check";
import { parseXml } from "../../../provider/libvirt/xml";
import { randomMac } from "../../support/domains";
import { useTwoHosts } from "../../support/migration";
import { uniqueName, withEnv } from "../../support/scratch";
import { connectTo, xmlFile } from "../../support/virsh";

describe("the preview of a move", () => {
  const twoHosts = useTwoHosts();

  it("refuses what the target lacks, or has already", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const [network, mac] = [uniqueName("net"), randomMac()];
    await a.virsh("net-define", xmlFile(`<network><name>${network}</name></network>`));
    const vm = hosts.subject();
    try {
      const more = { nics: [{ network }] };
      await vm.up(hosts.on(a, more));
      await assert.rejects(
        vm.preview(hosts.on(b, more)),
        new RegExp(`uri: the VM cannot move.* no network "${network}"`),
      );
    } finally {
      await a.virsh("net-undefine", network);
    }

    const more = { nics: [{ bridge: "nosuchbr0", mac }] };
    await vm.up(hosts.on(a, more));
    assert.match((await vm.preview(hosts.on(b, more))).warnings, /lists no interface "nosuchbr0"/);
    await assert.rejects(
      vm.preview(hosts.on(b, { ...more, pool: "nosuchpool" })),
      /has no pool "nosuchpool"/,
    );
    const other = hosts.subject();
    await other.up(hosts.on(b, more));
    await assert.rejects(vm.preview(hosts.on(b, more)), new RegExp(`has its MAC ${mac}`));
    await other.up(hosts.on(b, { name: vm.outputs.name }));
    await assert.rejects(vm.preview(hosts.on(b, more)), /has another VM named/);
  });

  it("refuses what ties the VM to its host", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const vm = await hosts.newVm(hosts.on(a));
    await a.virsh("snapshot-create-as", vm.id, "before");
    await assert.rejects(vm.preview(hosts.on(b)), /has snapshots, .*: before\. Delete them first/);
    await a.virsh("snapshot-delete", vm.id, "before");

    await a.virsh("start", vm.id);
    await a.virsh("managedsave", vm.id);
    await assert.rejects(vm.preview(hosts.on(b)), /memory is saved on its host/);
    await a.virsh("managedsave-remove", vm.id);

    const usb =
      '<hostdev mode="subsystem" type="usb"><source><vendor id="0x1234"/><product id="0x5678"/></source></hostdev>';
    await a.virsh("attach-device", "--config", vm.id, xmlFile(usb));
    await assert.rejects(vm.preview(hosts.on(b)), /has devices of its host/);
  });

  it("refuses a move with a replacement, and one that only the environment asks for", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const vm = await hosts.newVm(hosts.on(a, { uri: undefined }));
    const raw = { disks: [{ image: hosts.image, format: "raw" }] };
    await assert.rejects(
      vm.preview(hosts.on(b, raw)),
      /disks: this change replaces the VM, which is also to move/,
    );
    await withEnv({ LIBVIRT_DEFAULT_URI: b.uri }, () =>
      assert.rejects(vm.preview(hosts.on(a, { uri: undefined, vcpus: 2 })), /settings now reach/),
    );
    const { step, warnings } = await vm.preview(hosts.on(b), { replaceOnChanges: ["uri"] });
    assert.equal(step, "replace");
    assert.match(warnings, /destroys the disk "disk0"/);
  });

  // The lab's hosts have one CPU between them, so the guest is made up.
  it("refuses a guest whose CPU has a feature that the target cannot give", async () => {
    const host = await connectTo();
    const guest = (feature: string) =>
      parseXml(`<domain type="qemu"><os><type arch="x86_64" machine="q35">hvm</type></os>
        <cpu mode="custom" match="exact"><model>qemu64</model><feature policy="require" name="${feature}"/></cpu></domain>`);
    await checkCpu(host, host, guest("sse2"));
    await assert.rejects(
      checkCpu(host, host, guest("amx-tile")),
      /the CPU of .* lacks what its running guest uses/,
    );
  });
});
