import assert from "node:assert/strict";
import { problemsWith } from "../../../provider/lifecycle/problems";
import { chooseAddress, classify } from "../../../provider/nova/addresses";
import { candidates } from "../../../provider/openstack/floating-ip";
import { portsWithManagedGroups, planNics } from "../../../provider/nova/ports";
import { serverRequest } from "../../../provider/nova/create";
import { schema } from "../../../provider/nova/fields";

describe("a server's address", () => {
  const fixed = ["10.0.0.5", "100.64.0.5", "fd00::5", "93.184.216.34", "2606:2800::1"];
  const plain = { fixed, floating: [], access: [] };
  const floating = { ...plain, floating: ["172.24.4.9"] };

  it("is public when it is floating or globally routable", () => {
    assert.deepEqual(classify(floating), {
      publicIps: ["172.24.4.9", ...fixed.slice(3)],
      privateIps: fixed.slice(0, 3),
    });
  });

  for (const [what, addresses, preference, expected] of [
    ["the private one", plain, {}, "10.0.0.5"],
    ["the floating one, where there is one", floating, {}, "172.24.4.9"],
    ["a routable one, where there is no other", { ...plain, fixed: fixed.slice(3) }, {}, "93.184.216.34"],
    ["the private one, when asked", floating, { sshInterface: "private" }, "10.0.0.5"],
    ["a routable fixed one, when public is asked", plain, { sshInterface: "public" }, "93.184.216.34"],
    ["of the version asked", floating, { sshInterface: "public", ipVersion: 6 }, "2606:2800::1"],
    ["outside the ignored ranges", plain, { ignoreCidrs: ["fd00::/8", "10.0.0.0/8"] }, "100.64.0.5"],
    ["the access address", { ...floating, access: ["2001:db8::1", "192.0.2.1"] }, {}, "192.0.2.1"],
    [
      "none, rather than of the wrong kind",
      { ...plain, fixed: ["10.0.0.5"] },
      { sshInterface: "public" },
      undefined,
    ],
  ] as const) {
    it(`is ${what}`, () => assert.equal(chooseAddress(addresses as never, preference as never), expected));
  }
});

describe("a server's ports", () => {
  const port = (id, ip_address) => ({ id, network_id: "n", fixed_ips: [{ ip_address }] });
  const ports = [port("a", "fd00::1"), port("b", "fd00::2"), port("theirs", "fd00::3")] as never[];
  const names = { n: ["lan"] };

  it("go to the entry that names their address before one that only names their network", () => {
    const nics = [{ network: "lan" }, { network: "n", fixedIp: "FD00:0::1" }];
    assert.deepEqual(planNics(names, nics, [nics], ports), { detach: [], attach: [] });
  });

  it("are detached only if the program once declared them", () => {
    const wanted = [{ network: "n", fixedIp: "fd00::2" }, { network: "other" }];
    const plan = planNics(names, wanted, [[{ network: "lan" }, { network: "lan" }]], ports);
    assert.deepEqual(plan, { detach: [ports[0]], attach: [wanted[1]] });
  });

  it("keep their own security groups when the program brings them", () => {
    assert.deepEqual(portsWithManagedGroups(names, [{ port: "a" }, { network: "lan" }], ports), [ports[1]]);
  });
});

describe("a server's floating IP", () => {
  it("is not taken from among those that serve a port or forward ports", () => {
    const all = [
      { id: "bound", port_id: "p" },
      { id: "forwarding", port_forwardings: [{}] },
      { id: "idle", port_forwardings: [] },
    ];
    assert.deepEqual(candidates(all as never, { reuseFree: true }, { noun: "server", id: "s", ports: [] }), [
      all[2],
    ]);
  });
});

describe("a server's inputs", () => {
  for (const [inputs, problem] of [
    [{ networks: [{}] }, /networks\[0\]: needs exactly one of network and port/],
    [{ networks: [{ port: "p", fixedIp: "10.0.0.1" }] }, /networks\[0\].fixedIp: cannot be used with port/],
    [{ networks: [{ port: "p" }], securityGroups: ["web"] }, /securityGroups: would have no effect/],
    [{ volumes: ["a", "a"] }, /volumes: lists the same one twice/],
    [{ floatingIp: {} }, /floatingIp: needs pool, address or reuseFree/],
    [{ floatingIp: { pool: "p", address: "192.0.2.1" } }, /floatingIp: .*not both/],
    [{ metadata: { "a/b": "1" } }, /metadata.*must be up to 255 letters/],
    [{ metadata: { pulumi_nonce: "1" } }, /metadata.*a label that this package sets/],
    [{ userData: "é".repeat(25000) }, /userData: is over Nova's limit/],
    [{ userData: "#cloud-config\na: b: c" }, /userData: the text, line 2: this is not valid YAML/],
    [{ ignoreCidrs: ["10.0.0.0"] }, /ignoreCidrs\[0\]: must be a range/],
    [{ name: "web " }, /name: must be printable/],
    [
      { files: [{ path: "/a", content: "" }], bootVolume: { sizeGiB: 1, type: "t" } },
      /files: .*cannot have both/,
    ],
  ] as const) {
    it(`are refused with ${problem.source.replaceAll("\\", "")}`, () =>
      assert.match(problemsWith(schema, inputs).join(), problem));
  }

  it("are sent without the byte-order mark that would hide a header from cloud-init", () => {
    const resolved = { nics: [], groupIds: [], volumeIds: [], objects: [] };
    const sent = (userData) =>
      serverRequest({ userData }, resolved, { nonce: "n", owner: "o" }, true).user_data;
    assert.deepEqual(
      ["\uFEFF#!/bin/sh\r\n", "\uFEFFother"].map((text) => Buffer.from(sent(text), "base64").toString()),
      ["#!/bin/sh\r\n", "\uFEFFother"],
    );
  });

  it("are sent to an old cloud without what it would refuse", () => {
    const resolved = { nics: [], groupIds: [], volumeIds: [], hasMultiattach: false, objects: [] };
    const request = (hasTags) => serverRequest({}, resolved, { nonce: "n", owner: "o" }, hasTags);
    assert.deepEqual([request(false).tags, request(false).networks], [undefined, undefined]);
    assert.deepEqual([request(true).tags?.length, request(true).networks], [2, "auto"]);
    assert.equal(request(false).metadata.pulumi_nonce, "n");
  });
});
