/** Needs the lab's part `arm`: `npm run test:arm`. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { attributeAt, find } from "../../../provider/libvirt/xml";
import { assertSettled, definedXml, STOPPED, useDomains } from "../../support/domains";
import { BOOT_TIMEOUT_MS } from "../../support/guest";
import { useEmptyCache } from "../../support/images";
import { labSetting, scratchFolder } from "../../support/scratch";

describe("an aarch64 VM", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  useEmptyCache();
  const newVm = useDomains();

  it("boots from its disk by EFI, reads its seed, gets a lease and hears the power button", async () => {
    const [vm, logPath] = [newVm(), join(scratchFolder(), "console.log")];
    const args = {
      arch: "aarch64",
      memoryMiB: 512,
      autostart: false,
      hostname: "on-arm",
      disks: [{ image: labSetting("LAB_ARM_IMAGE") }],
      nics: [{ network: "default" }],
      console: { logPath },
      waitFor: "address",
    };
    await vm.up(args);
    const printed = readFileSync(logPath, "utf8");
    assert.match(printed, /machine: aarch64, firmware: acpi .*efi/);
    assert.match(printed, /seed: .*"hostname":"on-arm"/);
    assert.match(vm.outputs.ipAddress, /^192\.168\.77\./);
    await assertSettled(vm, args);
    assert.doesNotMatch((await vm.up({ ...args, running: false })).warnings, /powered off/);
  });

  it("has ACPI only with EFI, and takes a TPM and a USB device", async () => {
    const vm = newVm();
    const args = { ...STOPPED, arch: "aarch64", tpm: true, hostDevices: [{ usb: "fff0:0001" }] };
    await vm.up({ ...args, firmware: "bios" });
    assert.equal(find(await definedXml(vm.id), "features/acpi"), undefined);
    await vm.up(args);
    const domain = await definedXml(vm.id);
    assert.ok(find(domain, "features/acpi") && find(domain, "devices/hostdev"));
    assert.equal(attributeAt(domain, "devices/tpm", "model"), "tpm-tis");
    await assertSettled(vm, args);
  });
});
