import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { LibvirtCluster } from "../../../sdk";
import { inventoryOf } from "../../../sdk/libvirt/cluster-inventory";
import { registrationsOf, unknown } from "../../support/program";
import { inClear, revealed } from "../../support/wire";

const BASE = {
  domain: "example.org",
  hosts: { a: "qemu+ssh://a/system", b: "qemu+ssh://b/system" },
  sizes: {
    small: { vcpus: 1, memoryMiB: 512 },
    large: { vcpus: 8, memoryMiB: 8192, diskProfile: "two", nicProfile: "two" },
  },
  diskProfiles: {
    two: [
      { name: "system", image: "profile.qcow2", checksum: "0".repeat(32), sizeGiB: 10 },
      { name: "data", sizeGiB: 100 },
    ],
  },
  nicProfiles: {
    two: [
      { name: "front", bridge: "br0" },
      { name: "back", network: "lan" },
    ],
  },
  defaults: { host: "a" },
};

/** What the engine is sent for each node. */
async function sent(args) {
  const all = await registrationsOf(() => new LibvirtCluster("infra", { ...BASE, ...args }));
  const vms = all.filter(({ type }) => type.endsWith(":LibvirtDomain"));
  return Object.fromEntries(vms.map((vm) => [vm.name.replace("infra-", ""), vm]));
}

async function inputsOf(node, defaults = {}) {
  const { web } = await sent({ defaults: { ...BASE.defaults, ...defaults }, nodes: { web: node } });
  const { __meta, __provider, ...inputs } = web.inputs;
  return inputs;
}

describe("LibvirtCluster", () => {
  it("makes each node a VM named node.domain on its host, with its size's hardware", async () => {
    assert.deepEqual(await inputsOf({ host: "b", size: "large" }), {
      name: "web.example.org",
      uri: "qemu+ssh://b/system",
      vcpus: 8,
      memoryMiB: 8192,
      disks: BASE.diskProfiles.two,
      nics: [{ bridge: "br0" }, { network: "lan" }],
    });
  });

  it("lets a node's settings win over its size's, and those over the cluster's", async () => {
    const defaults = { vcpus: 3, memoryMiB: 3000, vnc: true, autostart: false };
    const vm = await inputsOf({ size: "small", vcpus: 2, vnc: false, autostart: undefined }, defaults);
    assert.deepEqual([vm.vcpus, vm.memoryMiB, vm.vnc, vm.autostart], [2, 512, false, false]);
  });

  it("lets the cluster's settings win over the cluster's size, of which a node's own size keeps nothing", async () => {
    const defaults = { size: "large", memoryMiB: 3000 };
    const plain = await inputsOf({}, defaults);
    assert.deepEqual([plain.vcpus, plain.memoryMiB], [8, 3000]);
    assert.equal((await inputsOf({ size: "small" }, defaults)).disks, undefined);
  });

  it("lets a node's own lists replace its size's profiles", async () => {
    const vm = await inputsOf({ size: "large", disks: [{ sizeGiB: 1 }], nics: [] });
    assert.deepEqual([vm.disks, vm.nics], [[{ sizeGiB: 1 }], []]);
  });

  it("puts a node's image on the first disk, without the checksum of the image that it displaces", async () => {
    const { disks } = await inputsOf({ size: "large", image: "own.qcow2" }, { image: "x", checksum: "1" });
    assert.deepEqual(disks, [{ name: "system", image: "own.qcow2", sizeGiB: 10 }, BASE.diskProfiles.two[1]]);
    const alone = await inputsOf({}, { image: "own.qcow2", checksum: "abc" });
    assert.deepEqual(alone.disks, [{ name: "system", image: "own.qcow2", checksum: "abc" }]);
  });

  it("gives MAC addresses to NICs by name", async () => {
    const { nics } = await inputsOf({ size: "large", macs: { back: "52:54:00:00:00:01" } });
    assert.deepEqual(nics, [{ bridge: "br0" }, { network: "lan", mac: "52:54:00:00:00:01" }]);
  });

  it("merges cloudInit at every depth, and replaces its lists", async () => {
    const defaults = { cloudInit: { userData: { apt: { proxy: "p", sources: 1 }, packages: ["a", "b"] } } };
    const node = { cloudInit: { enabled: true, userData: { apt: { sources: 2 }, packages: ["c"] } } };
    assert.deepEqual((await inputsOf(node, defaults)).cloudInit, {
      enabled: true,
      userData: { apt: { proxy: "p", sources: 2 }, packages: ["c"] },
    });
    assert.deepEqual(defaults.cloudInit.userData.apt, { proxy: "p", sources: 1 });
  });

  it("spreads neither a secret nor an unknown to other values in a merge", async () => {
    const defaults = { cloudInit: { userData: { password: pulumi.secret("hunter2"), timezone: "UTC" } } };
    const { cloudInit } = await inputsOf({ cloudInit: { userData: { fqdn: unknown() } } }, defaults);
    assert.doesNotMatch(inClear(cloudInit), /hunter2/);
    assert.match(inClear(cloudInit), /UTC/);
    assert.equal(revealed(cloudInit).userData.password, "hunter2");
  });

  it("takes outputs for the domain, a URI, the disks and a part of cloudInit", async () => {
    const { web } = await sent({
      domain: pulumi.output("later.org"),
      hosts: { a: pulumi.output("qemu:///session") },
      defaults: { cloudInit: pulumi.output({ userData: { a: 1 } }), disks: pulumi.output([{ sizeGiB: 2 }]) },
      nodes: { web: { image: "own.qcow2", cloudInit: { userData: Promise.resolve({ b: 2 }) } } },
    });
    const { name, uri, disks, cloudInit } = web.inputs;
    assert.deepEqual([name, uri], ["web.later.org", "qemu:///session"]);
    assert.deepEqual(disks, [{ sizeGiB: 2, image: "own.qcow2" }]);
    assert.deepEqual(cloudInit, { userData: { a: 1, b: 2 } });
  });

  it("sends the same for a node whichever others there are", async () => {
    const web = { size: "large", cloudInit: { userData: { b: 2 } } };
    const defaults = { host: "a", cloudInit: { userData: { a: 1 } } };
    const other = { size: "large", image: "x", macs: { front: "m" }, cloudInit: { userData: { c: 3 } } };
    const alone = await sent({ defaults, nodes: { web } });
    assert.deepEqual((await sent({ defaults, nodes: { first: other, web, last: other } })).web, alone.web);
  });

  it("passes on resource options, and imports by the VM's name", async () => {
    const { web, db } = await sent({
      defaults: { host: "a", opts: { customTimeouts: { create: "90s" } } },
      nodes: { web: { importExisting: true }, db: { opts: { protect: true } } },
    });
    assert.deepEqual([web.inputs.__meta.import, db.inputs.__meta.import], ["web.example.org", undefined]);
    assert.deepEqual([db.protect, db.inputs.__meta.timeouts], [true, { create: 90 }]);
  });

  const web = (node) => ({ nodes: { web: node } });
  for (const [what, args, message] of [
    [
      "an unknown size",
      web({ size: "smal" }),
      /^LibvirtCluster infra: nodes.web.size: "smal" .* small, large\.$/,
    ],
    ["a size that every object has", web({ size: "toString" }), /"toString" is not in sizes/],
    ["an unknown host", web({ host: "c" }), /nodes.web.host: "c" is not in hosts. Use one of: a, b\./],
    ["no host among several", { ...web({}), defaults: {} }, /nodes.web.host: is required.* a, b\./],
    ["an unknown disk profile", web({ diskProfile: "x" }), /nodes.web.diskProfile: "x" .*: two\./],
    [
      "an unknown NIC profile in a size",
      { ...web({ size: "s" }), sizes: { s: { nicProfile: "x" } } },
      /sizes.s.nicProfile: "x" .*: two\./,
    ],
    ["a MAC for an unknown NIC", web({ size: "large", macs: { x: "m" } }), /macs: "x" .*: front, back\./],
    [
      "a misspelt key in a size",
      { ...web({ size: "s" }), sizes: { s: { cpu: 1 } } },
      /sizes.s: "cpu" .* vcpus/,
    ],
    ["a misspelt argument", { ...web({}), default: {} }, /"default" is not a known input/],
    ["a node's own uri", web({ uri: "qemu:///system" }), /nodes.web.uri: .* hosts/],
    ["both disks and a profile", web({ disks: [], diskProfile: "two" }), /both disks and diskProfile/],
    [
      "MACs for every node",
      { ...web({}), defaults: { macs: { front: "m" } } },
      /defaults.macs: .* each node/,
    ],
    ["nodes as a list", { nodes: [{}] }, /nodes: must be a plain object/],
    ["no domain", { ...web({}), domain: "" }, /domain: is required/],
  ] as const) {
    it(`refuses ${what}, and says what would do`, () => assert.rejects(sent(args), { message }));
  }

  it("lists its VMs in groups that Ansible accepts", () => {
    const members = [
      {
        name: "a.org",
        address: "10.0.0.1",
        user: "ops",
        host: "kvm1.org",
        size: "s",
        groups: ["web", "all"],
      },
      { name: "b.org", address: "", groups: ["web", "3rd-party"] },
    ];
    const [a, b] = [{ "a.org": {} }, { "b.org": {} }];
    assert.deepEqual(inventoryOf("my-infra", members).all, {
      hosts: { "a.org": { ansible_host: "10.0.0.1", ansible_user: "ops" }, "b.org": {} },
      children: {
        my_infra: { hosts: { ...a, ...b } },
        host_kvm1_org: { hosts: a },
        size_s: { hosts: a },
        web: { hosts: { ...a, ...b } },
        _3rd_party: { hosts: b },
      },
    });
  });
});
