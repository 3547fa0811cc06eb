import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { runOf, useDomains } from "../support/domains";
import { BOOT_TIMEOUT_MS, Guest } from "../support/guest";
import { labSetting } from "../support/scratch";

const TOKEN = "tangerine-4711";
const OPTIONS = { customTimeouts: { create: "14m", update: "14m" } };

describe('waitFor: "cloud-init"', function () {
  this.timeout(2 * BOOT_TIMEOUT_MS);
  const newVm = useDomains();
  const argsWith = (more: object) => ({
    type: "qemu",
    autostart: false,
    memoryMiB: 512,
    shutdownTimeoutSeconds: 0,
    waitFor: "cloud-init",
    onSeedChange: "reseed",
    disks: [{ image: labSetting("LAB_GUEST_IMAGE") }],
    nics: [{ network: "default" }],
    ...more,
  });
  const failing = {
    cloudInit: { userData: pulumi.secret(`#!/bin/sh\nx=${TOKEN}\necho "no $((6*7)) for $x"\nexit 3\n`) },
  };
  const working = { cloudInit: { userData: { runcmd: ["sleep 5", "touch /run/done"] } } };

  it("fails with the module's error and the end of the log, and ends when a new seed has been run", async () => {
    const vm = newVm();
    await assert.rejects(vm.up(argsWith(failing), OPTIONS), ({ message }) => {
      assert.match(
        message,
        /^cloud-init failed in the guest.\nIts errors:\n.*scripts-user.*Runparts: 1 failures/,
      );
      assert.match(
        message,
        /\nThe end of \/var\/log\/cloud-init-output.log:\n[^]* {2}no 42 for \[secret\]\n/,
      );
      return !message.includes(TOKEN);
    });
    await new Guest(vm.id).run("sync");
    await vm.up(argsWith(working), OPTIONS);
    assert.match(
      await new Guest(vm.id).run("ls /run/done; ip -o address"),
      new RegExp(` ${vm.outputs.ipAddress}/`),
    );
    await vm.destroy();
  });

  it("follows the serial console of a guest that has no agent", async () => {
    const vm = newVm();
    const args = argsWith({ ...working, guestAgent: false });
    await vm.up(args, OPTIONS);
    assert.match(vm.outputs.ipAddress, /^192\.168\./);

    const run = await runOf(vm.id);
    await vm.up({ ...args, autostart: true }, OPTIONS);
    assert.equal(await runOf(vm.id), run);

    await assert.rejects(
      vm.up({ ...args, ...failing, shutdownTimeoutSeconds: 120 }, OPTIONS),
      /cloud-init failed in the guest.\nIts errors:\n {2}Failed to run module scripts-user[^]*serial console:\n[^]*no 42 for \[secret\]/,
    );
    await vm.destroy();
  });

  it("says early that cloud-init found no drive", async () => {
    const vm = newVm();
    await assert.rejects(vm.up(argsWith({ seed: false }), OPTIONS), /cloud-init is off in this boot/);
    await vm.destroy();
  });

  it("says early that a guest gives no way to tell", async () => {
    const vm = newVm();
    const args = argsWith({ guestAgent: false, disks: [{ image: labSetting("LAB_TINY_IMAGE") }] });
    await assert.rejects(vm.up(args, OPTIONS), /waitFor: the guest is up, but gives no way to tell/);
  });
});
