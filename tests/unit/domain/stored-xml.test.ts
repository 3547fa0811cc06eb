/** What users' VMs carry. The expected values are those that the released version writes. */
import assert from "node:assert/strict";
import { readMetadata, withMetadata } from "../../../provider/libvirt/domain/metadata";
import { aliasOf, allDevices } from "../../../provider/libvirt/domain/xml/devices";
import { writeExtraXml } from "../../../provider/libvirt/domain/xml/extra";
import { parseXml, renderXml } from "../../../provider/libvirt/xml";

describe("a VM's stored XML", () => {
  it("keeps the spelling of its metadata", () => {
    const stored =
      '<domain><uuid>u</uuid><metadata><pc:vm xmlns:pc="urn:pulumi-private-cloud:domain" uuid="u" ' +
      'pulumi_nonce="n" pulumi_owner="o" building="yes" revision="2">' +
      '<pc:disk name="a" path="/a" format="qcow2" origin="made" pool="p" cdrom="yes"/><pc:nic mac="m"/>' +
      '<pc:drive path="/d"/><pc:scrap path="/s"/><pc:minionKey>k</pc:minionKey></pc:vm></metadata></domain>';
    const metadata = readMetadata(parseXml(stored))!;
    assert.deepEqual([metadata.incomplete, metadata.disposable], [true, ["/s"]]);
    assert.equal(renderXml(withMetadata(parseXml("<domain><uuid>u</uuid></domain>"), metadata)), stored);
  });

  it("keeps the aliases by which the devices of extraXml are found", () => {
    const domain = parseXml("<domain/>");
    const serial = `<serial type='file'><source path='/a &amp;lt;\n"b"'/></serial>`;
    writeExtraXml(domain, `<watchdog model='ib700'/><watchdog model='ib700'/>${serial}`, []);
    assert.deepEqual(allDevices(domain).map(aliasOf), [
      "ua-extra-86ee8612",
      "ua-extra-93adb65b",
      "ua-extra-5836153e",
    ]);
  });
});
