import assert from "node:assert/strict";
import { attributeAt, parseXml, textAt } from "../../provider/libvirt/xml";
import { LibvirtVolume } from "../../sdk";
import { assertSettled, disksIn, useDomains } from "../support/domains";
import { Guest } from "../support/guest";
import { labSetting } from "../support/scratch";
import { Subject } from "../support/subject";
import { asRoot, PATIENT, uri, useStockHost, virsh } from "./stock-host";

describe("a VM on the stock host, with an overlay, a seed, a LibvirtVolume and UEFI", () => {
  useStockHost();
  const vm = useDomains()();
  const volume = new Subject(LibvirtVolume);
  const guest = () => new Guest(vm.id, uri);
  const live = async () => parseXml(await virsh("dumpxml", vm.id));
  let args;

  async function change(changes) {
    args = { ...args, ...changes };
    const { step } = await vm.up(args, PATIENT);
    assert.equal(step, "update");
    await assertSettled(vm, args, PATIENT);
  }

  after(() => volume.destroy());

  it("starts, confined by AppArmor", async () => {
    await volume.up({ uri, sizeGiB: 0.125 });
    args = {
      uri,
      memoryMiB: 256,
      firmware: "efi",
      disks: [
        { name: "system", image: labSetting("LAB_TINY_IMAGE") },
        { name: "data", volume: volume.outputs.path, format: volume.outputs.format },
      ],
      nics: [{ network: "default" }],
      files: [{ path: "/etc/greeting", content: "first seed" }],
      onSeedChange: "reseed",
      waitFor: "address",
    };
    await vm.up(args, PATIENT);
    assert.match(vm.outputs.ipAddress, /^192\.168\.122\./);
    assert.match(
      await asRoot("cat /sys/kernel/security/apparmor/profiles"),
      RegExp(`libvirt-${vm.id} .enforce`),
    );
    assert.equal(attributeAt(await live(), "os/loader", "type"), "pflash");
    assert.match(attributeAt(await live(), "devices/disk/backingStore/source", "file"), /pulumi-base-/);
  });

  it("gives the guest its seed and the volume", async () => {
    await guest().waitForAgent();
    assert.equal(
      await guest().run("ls -d /sys/firmware/efi; grep -c 'first seed' /dev/sr0"),
      "/sys/firmware/efi\n1",
    );
    await guest().run("echo kept >/dev/vdb; sync");
  });

  it("holds steady under refresh", async () => {
    await assertSettled(vm, args, PATIENT);
    await assertSettled(volume, { uri, sizeGiB: 0.125 });
  });

  it("grows, gains an overlay and gets a new seed while it runs", async () => {
    const run = await virsh("domid", vm.id);
    await volume.up({ uri, sizeGiB: 0.25 });
    const [system, data] = args.disks;
    await change({
      disks: [{ ...system, sizeGiB: 1 }, data, { name: "more", image: system.image }],
      files: [{ path: "/etc/greeting", content: "second seed" }],
      restart: "never",
    });
    assert.equal(await virsh("domid", vm.id), run);
    assert.equal(disksIn(await live()).length, 4);
    assert.equal(await guest().run("cat /sys/block/vda/size /sys/block/vdb/size"), `${2 ** 21}\n${2 ** 19}`);
  });

  it("restarts with a new name and more memory, and keeps its NVRAM", async () => {
    const nvram = textAt(await live(), "os/nvram");
    const name = `${vm.outputs.name}-renamed`;
    await change({ name, memoryMiB: 320, restart: "auto", waitFor: "running" });
    const restarted = await live();
    assert.deepEqual(
      ["name", "memory", "os/nvram"].map((path) => textAt(restarted, path)),
      [name, String(320 * 1024), nvram],
    );
  });

  it("leaves only the volume, with its data, when it is destroyed", async () => {
    // The guest is still booting, and would not hear the power button.
    await change({ shutdownTimeoutSeconds: 0 });
    await vm.destroy();
    const { path } = volume.outputs;
    assert.equal(await asRoot("find /var/lib/libvirt/images -type f"), path);
    assert.match(await asRoot(`qemu-io --read-only -c 'read -v 0 4' ${path}`), /kept/);
  });
});
