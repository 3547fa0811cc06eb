/** The definitions here are as libvirt 11.3 stores them. tests/hosts has the same cases on the real one. */
import assert from "node:assert/strict";
import { firmwareXml } from "../../../provider/libvirt/domain/xml/firmware";
import { attributeAt, parseXml } from "../../../provider/libvirt/xml";

const path = "/usr/share/OVMF/OVMF_CODE_4M.secboot.fd";

const stored = () =>
  parseXml(`
    <domain type='qemu'>
      <os firmware='efi'>
        <type arch='x86_64' machine='pc-q35-10.0'>hvm</type>
        <firmware><feature enabled='no' name='enrolled-keys'/><feature enabled='yes' name='secure-boot'/></firmware>
        <loader readonly='yes' secure='yes' type='pflash' format='raw'>${path}</loader>
        <nvram template='/usr/share/OVMF/OVMF_VARS_4M.fd' templateFormat='raw' format='raw'>/var/lib/libvirt/qemu/nvram/vm_VARS.fd</nvram>
      </os>
    </domain>`);

const desired = (loader) => ({ inputs: { firmware: "efi", loader }, imported: false });

describe("a firmware file that a newer libvirt knows to have Secure Boot", () => {
  it("has not drifted unless the program asks for no Secure Boot", () => {
    const loaders = [{ path }, { path, secure: true }, { path, secure: false }, undefined];
    assert.deepEqual(
      loaders.map((loader) => firmwareXml.matches(stored(), desired(loader))),
      [true, true, false, false],
    );
  });

  it("is defined with an explicit no, which libvirt would otherwise fill in as yes", () => {
    const domain = stored();
    firmwareXml.write(domain, desired({ path, secure: false }));
    assert.equal(attributeAt(domain, "os/loader", "secure"), "no");
  });
});
