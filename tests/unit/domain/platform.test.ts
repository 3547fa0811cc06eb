/** Hosts that the lab cannot be: with KVM, on ARM, and after an upgrade of QEMU. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { fields, INPUT_NAMES } from "../../../provider/libvirt/domain/fields";
import { editDomain, observeMapped } from "../../../provider/libvirt/domain/xml/definition";
import { bareDomain, choosePlatform } from "../../../provider/libvirt/domain/xml/platform";
import { attributeAt, find, parseXml } from "../../../provider/libvirt/xml";
import { withDefaults } from "../../../provider/lifecycle/fields";

const hostWith = (arch: string, machines: string) =>
  parseXml(`
    <capabilities>
      <host><cpu><arch>${arch}</arch></cpu></host>
      <guest><os_type>hvm</os_type><arch name='${arch}'>${machines}<domain type='qemu'/><domain type='kvm'/></arch></guest>
    </capabilities>`);

const x86 = hostWith(
  "x86_64",
  "<machine canonical='pc-i440fx-9.2'>pc</machine><machine canonical='pc-q35-9.2'>q35</machine>",
);
const arm = hostWith(
  "aarch64",
  "<machine>integratorcp</machine><machine canonical='virt-9.2'>virt</machine>",
);

function edited(domain, capabilities, given) {
  const desired = { inputs: withDefaults(fields, given), imported: false, capabilities };
  const change = { changed: new Set(INPUT_NAMES), managed: { disks: [], macs: [] } };
  return editDomain(domain, undefined, { ...desired, ...change }).domain;
}

const made = (capabilities, given = {}) =>
  edited(bareDomain("vm", randomUUID(), choosePlatform(capabilities, given)), capabilities, given);

describe("a VM's platform", () => {
  it("is KVM with the host's own processor where the host offers it", () => {
    const domain = made(x86);
    assert.deepEqual(
      [domain.attributes.type, attributeAt(domain, "cpu", "mode")],
      ["kvm", "host-passthrough"],
    );
  });

  it("gives up the host's processor when it changes to emulation", () => {
    const domain = edited(made(x86), x86, { type: "qemu" });
    assert.deepEqual([domain.attributes.type, attributeAt(domain, "cpu", "mode")], ["qemu", "maximum"]);
  });

  it("has IDE where a disk needs it", () => {
    assert.equal(choosePlatform(x86, { disks: [{ bus: "ide" }] }).machine, "pc");
  });

  it("is virt with EFI and no PC devices on ARM", () => {
    const domain = made(arm);
    assert.deepEqual(
      [attributeAt(domain, "os/type", "machine"), attributeAt(domain, "os", "firmware")],
      ["virt", "efi"],
    );
    assert.deepEqual([find(domain, "features/apic"), find(domain, "devices/video")], [undefined, undefined]);
  });

  it("has ACPI on ARM only once it has EFI, as libvirt demands", () => {
    const bare = bareDomain("vm", randomUUID(), choosePlatform(arm, {}));
    const domains = [bare, made(arm), edited(made(arm), arm, { firmware: "bios" })];
    assert.deepEqual(
      domains.map((domain) => find(domain, "features/acpi") !== undefined),
      [false, true, false],
    );
  });

  it("has not drifted when a newer QEMU moves the machine's alias on", () => {
    const domain = bareDomain("vm", randomUUID(), { arch: "x86_64", type: "kvm", machine: "pc-q35-7.2" });
    const seen = (machine) =>
      observeMapped(domain, undefined, { inputs: { machine }, imported: false, capabilities: x86 }).machine;
    assert.deepEqual(["q35", "pc", "pc-q35-9.2"].map(seen), ["q35", "pc-q35-7.2", "pc-q35-7.2"]);
  });

  it("has not drifted when a newer libvirt writes down the firmware that it picked", () => {
    const domain = parseXml(`
      <domain type='kvm'>
        <os firmware='efi'>
          <type arch='x86_64' machine='pc-q35-9.2'>hvm</type>
          <firmware><feature enabled='no' name='enrolled-keys'/><feature enabled='no' name='secure-boot'/></firmware>
          <loader readonly='yes' type='pflash'>/usr/share/OVMF/OVMF_CODE_4M.fd</loader>
          <nvram template='/usr/share/OVMF/OVMF_VARS_4M.fd'>/var/lib/libvirt/qemu/nvram/vm_VARS.fd</nvram>
        </os>
      </domain>`);
    assert.deepEqual(find(edited(domain, x86, { firmware: "efi" }), "os"), find(domain, "os"));
  });
});
