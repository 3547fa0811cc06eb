/** Debian's Ignition, in a guest, reads the config from QEMU and applies it to /sysroot. */
import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { KEY } from "../lab/seed/disks";
import { run } from "../support/child-process";
import { IDLE, useDomains } from "../support/domains";
import { BOOT_TIMEOUT_MS, Guest } from "../support/guest";
import { labSetting } from "../support/scratch";

const TOKEN = "tangerine-4711";
const own = {
  ignition: { version: "3.3.0" },
  storage: { files: [{ path: "/etc/motd", overwrite: true, contents: { source: `data:,${TOKEN}` } }] },
  systemd: { units: [{ name: "app.service", contents: "[Service]\nExecStart=/bin/true\n" }] },
};

describe("a guest seeded by Ignition", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  const newVm = useDomains();

  async function boot(more: object) {
    const [vm, there] = [newVm(), labSetting("LAB_LIBVIRT_OTHER_URI")];
    await vm.up({
      ...IDLE,
      uri: labSetting("LAB_LIBVIRT_TLS_URI"),
      seed: undefined,
      memoryMiB: 256,
      disks: [{ image: labSetting("LAB_IGNITION_IMAGE") }],
      ...more,
    });
    const guest = new Guest(vm.id, there);
    await guest.waitForAgent();
    const log = await guest.run("until [ -e /run/ignition.log ]; do sleep 1; done; cat /run/ignition.log");
    assert.match(log, /Ignition has finished$/);
    const xml = await run("virsh", "-c", there, "dumpxml", "--security-info", vm.id);
    assert.ok(!(xml + vm.transcript).includes(TOKEN));
    return { vm, guest };
  }

  it("gets its hostname, account, keys, files and address, with the user's config over them", async () => {
    const { vm, guest } = await boot({
      hostname: "web.example.org",
      user: "deploy",
      sshKeys: [KEY],
      files: [
        { path: "/etc/app/token", content: "sésame", mode: "0640", owner: "deploy:core" },
        { path: "/etc/motd", content: "generated" },
      ],
      saltMinion: { master: "salt", install: false },
      nics: [{ network: "default", ip: "192.0.2.9/24" }],
      ignition: pulumi.secret(own),
    });
    const read = (path: string) => guest.read(`/sysroot${path}`);
    assert.equal(await read("/etc/hostname"), "web.example.org\n");
    assert.equal(await read("/etc/motd"), TOKEN);
    assert.equal(await read("/etc/app/token"), "sésame");
    assert.equal(await guest.run("stat -c '%a %u:%g' /sysroot/etc/app/token"), "640 1001:1000");
    assert.equal(await guest.run("find /sysroot/home/deploy/.ssh -type f | xargs cat"), KEY);
    assert.equal(await read("/etc/sudoers.d/deploy"), "deploy ALL=(ALL) NOPASSWD:ALL\n");
    assert.equal(await read("/etc/salt/pki/minion/minion.pub"), vm.outputs.minionPublicKey);
    assert.equal(await read("/etc/systemd/system/app.service"), own.systemd.units[0].contents);
    assert.match(await guest.run("cat /sysroot/etc/systemd/network/*"), /^Address=192.0.2.9\/24$/m);
    await guest.run(
      "cd /sys/firmware/qemu_fw_cfg/by_name/opt; cmp com.coreos/config/raw org.flatcar-linux/config/raw",
    );
    await vm.destroy();
  });

  it("gets text that was saved on Windows, and its keys go to core", async () => {
    const ignition = `\uFEFF${JSON.stringify(own, null, 2).replaceAll("\n", "\r\n")}\r\n`;
    const { vm, guest } = await boot({ ignition: pulumi.secret(ignition), sshKeys: [KEY] });
    assert.equal(await guest.read("/sysroot/etc/motd"), TOKEN);
    assert.equal(await guest.run("find /sysroot/home/core/.ssh -type f | xargs cat"), KEY);
    await vm.destroy();
  });
});
