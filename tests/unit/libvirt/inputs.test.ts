import assert from "node:assert/strict";
import fc from "fast-check";
import { problemsWith } from "../../../provider/lifecycle/problems";
import { checkInputs } from "../../../provider/libvirt/network/check";
import { schema } from "../../../provider/libvirt/network/fields";
import { subnetOf, wholeRange } from "../../../provider/libvirt/network/subnet";
import { parseUri } from "../../../provider/libvirt/transport/uri";
import { element, isXmlText, parseXml, renderXml } from "../../../provider/libvirt/xml";

describe("a libvirt URI", () => {
  it("has the transport that libvirt would choose", () => {
    const transports = ["qemu:///system", "qemu://kvm1/system", "qemu+tcp://kvm1/session"].map(
      (uri) => parseUri(uri).transport,
    );
    assert.deepEqual(transports, ["unix", "tls", "tcp"]);
  });

  it("is read with its escapes, an IPv6 address, and a + that stays one", () => {
    assert.deepEqual(parseUri("qemu+ssh://me%40corp@[::1]:2222/session?keyfile=/a%20b/c+d=e&no_verify=1"), {
      ...{ transport: "ssh", daemon: "session", host: "::1", port: 2222, user: "me@corp" },
      parameters: { keyfile: "/a b/c+d=e", no_verify: "1" },
    });
  });

  const refused = {
    kvm1: /is not a URI/,
    "xen:///system": /only libvirt's qemu driver/,
    "qemu+libssh2://kvm1/system": /transport is not supported/,
    "qemu://system": /must end in \/system or \/session/,
    "qemu+ssh:///system": /needs a host/,
    "qemu+unix://kvm1/system": /takes no host/,
    "qemu+ssh://-oProxyCommand=x/system": /its host is not a name/,
    "qemu+ssh://%2DV/system": /its host is not a name/,
    "qemu+ssh://a%60b%60/system": /its host is not a name/,
    "qemu+ssh://-F@kvm1/system": /its user is not the name/,
    "qemu+ssh://me:hunter2@kvm1/system": /^(?!.*hunter2).*holds a password/,
    "qemu+ssh://kvm1/system?sshauth=privkey": /"sshauth" is not known.*keyfile/,
    "qemu:///system?mode=new": /mode must be one of auto, direct, legacy/,
    "qemu:///system?socket=": /socket needs a value/,
    "qemu:///system?socket=100%": /Write it as %25/,
  };
  for (const [uri, problem] of Object.entries(refused)) {
    it(`is refused as ${uri}`, () =>
      assert.throws(
        () => parseUri(uri),
        (error: Error) => error.message.startsWith("uri: ") && problem.test(error.message),
      ));
  }
});

describe("libvirt XML", () => {
  it("keeps any text as text, in an element and in an attribute", () => {
    const tricky = fc.constantFrom(..."<>&\"' é\n\t\r", "&amp;", "&#65;", "&x;", "]]>", "<!--", "😀");
    const text = fc.string({ unit: fc.oneof(tricky, fc.string({ unit: "binary", maxLength: 1 })) });
    fc.assert(
      fc.property(
        text.filter((value) => isXmlText(value) && value.trim() !== ""),
        (value) => {
          const root = element("a", { b: value }, element("c", {}, value));
          assert.deepEqual(parseXml(renderXml(root)), root);
        },
      ),
      { numRuns: 300 },
    );
  });

  it("carries other people's namespaces through", () => {
    const xml = '<a xmlns:q="urn:q"><q:b q:c="1"/><d xmlns="urn:d"><e>f</e></d></a>';
    assert.equal(renderXml(parseXml(xml)), xml);
  });

  it("keeps every prefix and declaration as it was written", () => {
    const xml = '<a xmlns="urn:a"><p:b xmlns:p="urn:a"><p:c xmlns:p="urn:a"/><qemu:arg/></p:b></a>';
    assert.equal(renderXml(parseXml(xml)), xml);
  });

  it("keeps text that looks like an entity", () => {
    const root = element("a", { b: "&lt;&#65;" }, "&amp;&x;");
    assert.equal(renderXml(root), '<a b="&amp;lt;&amp;#65;">&amp;amp;&amp;x;</a>');
  });

  it("reads line breaks as libvirt would: a space in an attribute, unless it is written as a reference", () => {
    const xml = `<a b="1\r\n2\t3&#10;4>">5\r\n6<!-- <it's --><![CDATA[<c d='\n'>]]></a>`;
    assert.deepEqual(parseXml(xml), element("a", { b: "1 2 3\n4>" }, "5\n6", "<c d='\n'>"));
  });

  it("is refused when it is cut short, so that half a VM is never defined again", () => {
    assert.throws(() => parseXml("<domain><devices><disk/>"), /unclosed tag/);
    for (const text of ["", "<domain>", '{ "domain": {} }']) assert.throws(() => parseXml(text), /cut short/);
  });

  it("refuses a character that XML cannot carry", () => {
    assert.throws(() => renderXml(element("a", {}, "\x07")), /control character/);
  });
});

describe("a LibvirtNetwork's inputs", () => {
  const cidr = "10.0.0.0/24";
  const lease = { mac: "52:54:00:00:00:0a", ip: "10.0.0.10" };
  const refused: [object, RegExp][] = [
    [{}, /^cidr: is required when mode is "nat"/],
    [{ cidr: "10.0.0.0" }, /^cidr: must be an IPv4 subnet/],
    [{ cidr: "10.0.0.0/31" }, /^cidr: must be an IPv4 subnet from \/8 to \/30/],
    [{ cidr: "10.0.0.1/24" }, /^cidr: .*Write 10.0.0.0\/24/],
    [{ mode: "bridged" }, /^bridge: is required/],
    [{ mode: "bridged", bridge: "br0", cidr }, /^cidr: a bridged network/],
    [{ cidr, bridge: "a-very-long-bridge" }, /^bridge: must be a device's name/],
    [{ mode: "isolated", leases: [lease] }, /^leases: needs a network with a cidr/],
    [{ cidr, dhcp: { start: "10.0.0.9", end: "10.0.0.255" } }, /^dhcp.end: is outside cidr/],
    [{ cidr, dhcp: { start: "10.0.0.9", end: "10.0.0.8" } }, /^dhcp.end: comes before/],
    [
      { cidr: "10.0.0.0/8", dhcp: { start: "10.0.0.2", end: "10.9.0.0" } },
      /^dhcp.end: a range holds at most/,
    ],
    [{ cidr, leases: [{ ...lease, ip: "10.0.1.1" }] }, /^leases\[0\].ip: is outside cidr/],
    [{ cidr, leases: [{ ...lease, mac: "01:00:5e:00:00:01" }] }, /^leases\[0\].mac: must be a unicast/],
    [
      { cidr, leases: [lease, { mac: "52:54:00:00:00:0A", ip: "10.0.0.11" }] },
      /^leases\[1\].mac: is the same as leases\[0\]/,
    ],
    [{ cidr, leases: [{ ...lease, hostname: "a,b" }] }, /^leases\[0\].hostname: must start/],
    [{ cidr, dnsDomain: "a\nport=0" }, /^dnsDomain: must be a domain name/],
  ];
  for (const [inputs, message] of refused) {
    it(`are refused as ${JSON.stringify(inputs)}`, () => {
      const check = () => {
        for (const problem of problemsWith(schema, inputs)) throw new Error(problem);
        checkInputs({ known: inputs, unknown: new Set() });
      };
      assert.throws(check, { message });
    });
  }

  it("hand out a whole subnet but the host's address, within libvirt's limit", () => {
    assert.deepEqual(wholeRange(subnetOf("192.168.0.0/30"), "192.168.0.1"), {
      start: "192.168.0.2",
      end: "192.168.0.2",
    });
    assert.deepEqual(wholeRange(subnetOf(cidr), "10.0.0.254"), { start: "10.0.0.1", end: "10.0.0.253" });
    assert.deepEqual(wholeRange(subnetOf("10.0.0.0/8"), "10.0.0.1"), { start: "10.0.0.2", end: "10.1.0.0" });
  });
});
