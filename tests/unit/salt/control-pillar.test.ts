import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { control, controlPillar, IMAGE, saltFile } from "../../support/salt";

const FULL_COPY = { format: "qcow2", bus: "virtio", clone: "full" };
const webOf = (parts, options?) => control(controlPillar(parts), options).vms.web;
const warningsOf = (parts, options?) => control(controlPillar(parts), options).warnings;

describe("readControlPillar", () => {
  it("keeps the formula's defaults, with no warning", () => {
    const { vms, warnings } = control(controlPillar());
    assert.equal(warnings, "");
    assert.deepEqual(vms.web, {
      name: "web.example.org",
      uri: "qemu+ssh://kvm1/system",
      vcpus: 1,
      memoryMiB: 512,
      disks: [{ name: "system", image: IMAGE, sizeGiB: 8, ...FULL_COPY }],
      nics: [{ bridge: "br0", model: "virtio" }],
      seed: "qemu-nbd",
      saltMinion: { master: "master.example.org" },
    });
  });

  it("reads every key of a node", () => {
    const node = {
      name: "www",
      img_dest: "/srv/ssd",
      machine: "pc",
      cpu_mode: "host-model",
      cpuset: 3,
      loader: { path: "/fw.fd", type: "pflash", readonly: "yes", secure: "no" },
      mac: { eth0: "AC:DE:48:00:00:0A" },
      autostart: false,
      enable_vnc: "True",
      rng: { backend: "/dev/random", model: "random", rate: { period: "1800" } },
      seed: false,
    };
    const { vms, warnings } = control(controlPillar({ node }), { hosts: { kvm1: "qemu:///session" } });
    const { vcpus, memoryMiB, disks, ...rest } = vms.www;
    assert.equal(warnings, "");
    assert.deepEqual(rest, {
      name: "www.example.org",
      uri: "qemu:///session",
      pool: "/srv/ssd",
      machine: "pc",
      cpuMode: "host-model",
      cpuset: "3",
      loader: { path: "/fw.fd", type: "pflash", readonly: true, secure: false },
      nics: [{ bridge: "br0", model: "virtio", mac: "ac:de:48:00:00:0a" }],
      autostart: false,
      vnc: true,
      rng: { backend: "/dev/random", model: "random", rate: { periodMs: 1800, bytes: 1234 } },
      seed: false,
    });
  });

  it("gives a node the cluster's settings unless it has its own", () => {
    const cloud_init = { user_data: { timezone: "UTC", packages: ["a"] }, network_data: { links: [] } };
    const cluster = { seed: "cloud-init", rng: false, enable_vnc: true, cloud_init };
    const plain = webOf({ cluster });
    assert.deepEqual([plain.seed, plain.rng, plain.vnc], ["cloud-init", false, true]);
    const node = { seed: true, rng: {}, enable_vnc: false, cloud_init: { user_data: { packages: ["b"] } } };
    const own = webOf({ cluster, node });
    assert.deepEqual([own.seed, own.rng, own.vnc], ["qemu-nbd", {}, false]);
    assert.deepEqual(own.cloudInit, {
      userData: { timezone: "UTC", packages: ["b"] },
      networkData: { links: [] },
    });
  });

  it("gives the cluster's config only to minions that qemu-nbd seeds", () => {
    const cluster = { config: { engine: "salt", host: "other.org", log_level: "info" } };
    assert.deepEqual(webOf({ cluster }).saltMinion, { master: "other.org", config: { log_level: "info" } });
    const { vms, warnings } = control(controlPillar({ cluster, node: { seed: "cloud-init" } }));
    assert.deepEqual(vms.web.saltMinion, { master: "master.example.org" });
    assert.match(warnings, /config: is not used/);
  });

  it("takes several masters, and warns where there is none", () => {
    const pillar = controlPillar();
    Object.assign(pillar.salt, { minion: { masters: [{ host: "a" }, { host: "b" }] } });
    assert.deepEqual(control(pillar).vms.web.saltMinion, { master: ["a", "b"] });
    Object.assign(pillar.salt, { minion: undefined });
    assert.match(control(pillar).warnings, /infra: has no master.* Set salt:minion:master:host/);
  });

  it("reads disk sizes in MiB, and each disk's image, format, model and pool", () => {
    const two = [
      { os: { size: "1536" } },
      { data: { size: 512, image: "b", format: "raw", model: "scsi", pool: "/p" } },
    ];
    const parts = { size: { disk_profile: "two" }, virt: { disk: { two } } };
    assert.deepEqual(webOf(parts, { images: { b: "/b.img" } }).disks, [
      { name: "os", image: IMAGE, sizeGiB: 1.5, ...FULL_COPY },
      { name: "data", image: "/b.img", sizeGiB: 0.5, format: "raw", bus: "scsi", clone: "full", pool: "/p" },
    ]);
  });

  it("prefers the node's image to the profile's, and warns that the formula does not", () => {
    const virt = { disk: { default: [{ os: { size: 1024, image: "salt://old.qcow2" } }] } };
    const { vms, warnings } = control(controlPillar({ virt }));
    assert.equal(vms.web.disks[0].image, IMAGE);
    assert.match(
      warnings,
      /web:image: goes on the first disk, where the formula would keep the profile's \(.*line \d+\)/,
    );
    const inherited = webOf({ virt, node: { image: undefined } }, { images: { "salt://": "/srv/salt" } });
    assert.equal(inherited.disks[0].image, "/srv/salt/old.qcow2");
  });

  const ovs = { virtualport: { type: "openvswitch" } };
  for (const [form, profile] of Object.entries({
    "a list with names": [
      { name: "a", bridge: "br1", ...ovs },
      { name: "b", network: "lan", model: "e1000" },
      { name: "c" },
    ],
    "a list of maps": [
      { a: { bridge: "br1", ...ovs } },
      { b: { network: "lan", model: "e1000" } },
      { c: null },
    ],
    "a map with types and sources": {
      a: { type: "bridge", source: "br1", ...ovs },
      b: { type: "network", source: "lan", model: "e1000" },
      c: {},
    },
  })) {
    it(`reads a NIC profile written as ${form}`, () => {
      const node = { mac: { b: "52:54:00:00:00:0b" } };
      const { vms, warnings } = control(
        controlPillar({ node, size: { net_profile: "p" }, virt: { nic: { p: profile } } }),
      );
      assert.equal(warnings, "");
      assert.deepEqual(vms.web.nics, [
        { bridge: "br1", model: "virtio", ...ovs },
        { network: "lan", model: "e1000", mac: "52:54:00:00:00:0b" },
        { bridge: "br0", model: "virtio" },
      ]);
    });
  }

  it("locates an image by its name, or else by the longest prefix", () => {
    const images = { "salt://": "/srv/", "salt://img/": "http://files/", "salt://img/a": "/exact" };
    const located = ["salt://img/a", "salt://img/b", "salt://c"].map(
      (image) => webOf({ node: { image } }, { images }).disks[0].image,
    );
    assert.deepEqual(located, ["/exact", "http://files/b", "/srv/c"]);
  });

  it("merges the program's overrides over a node, whose own values then need not be valid", () => {
    const node = { provider: "gone", image: "salt://gone", cloud_init: { user_data: { a: 1 } } };
    const web = {
      host: "kvm2",
      image: "/new",
      memoryMiB: 99,
      seed: false,
      cloudInit: { userData: { b: 2 } },
    };
    const vm = webOf({ node }, { hosts: { kvm2: "qemu:///session" }, nodes: { "web.example.org": web } });
    assert.deepEqual([vm.uri, vm.disks[0].image, vm.memoryMiB], ["qemu:///session", "/new", 99]);
    assert.deepEqual([vm.saltMinion, vm.cloudInit], [undefined, { userData: { a: 1, b: 2 } }]);
  });

  it("returns clusters that can be changed one at a time", () => {
    const pillar = controlPillar();
    const { cluster } = pillar.salt.control;
    Object.assign(cluster, { test: { ...cluster.infra, domain: "test.org" } });
    const { infra, test } = control(pillar).clusters;
    test.sizes.small.memoryMiB = 4096;
    assert.equal(infra.sizes.small.memoryMiB, 512);
  });

  it("skips a cluster of another engine with one warning", () => {
    const { clusters, warnings } = control(controlPillar({ cluster: { engine: "cloud", odd: 1 } }));
    assert.deepEqual(clusters, {});
    assert.match(
      warnings,
      /^.*line \d+: salt:control:cluster:infra: is skipped, since its engine is cloud.*$/,
    );
  });

  it("refuses a misspelt engine, which would take the cluster's VMs out of the program", () => {
    for (const engine of ["Virt", "virt.", " virt ", "ｖｉｒｔ"]) {
      assert.throws(() => control(controlPillar({ cluster: { engine } })), /engine: .* Write exactly virt/);
    }
  });

  it("still returns the VMs when Salt's control is turned off, so that none is deleted", () => {
    const { vms, warnings } = control(controlPillar({ control: { enabled: false } }));
    assert.deepEqual(Object.keys(vms), ["web"]);
    assert.match(warnings, /enabled: turns off only Salt/);
  });

  const local = saltFile("", "disk.img");
  for (const [what, parts, warning] of [
    [
      "4 MiB of memory",
      { size: { ram: 4 } },
      /small:ram: this is 4 MiB of memory. If 4 GiB is meant, write 4096/,
    ],
    ["memory in KiB", { size: { ram: 8388608 } }, /small:ram: this is 8 TiB/],
    ["a 20 MiB disk", { virt: { disk: { default: [{ os: { size: 20 } }] } } }, /os:size: .* write 20480/],
    [
      "a misspelt key",
      { node: { cpumode: "x" } },
      /line \d+: .*cpumode: is not used. Did you mean "cpu_mode"/,
    ],
    ["a key deep down", { node: { rng: { rate: { burst: 1 } } } }, /burst: is not used\.$/],
    ["a key in a NIC", { virt: { nic: { default: [{ name: "a", mtu: 9000 }] } } }, /mtu: is not used/],
    [
      "other formulas' keys",
      { linux: { a: "${no:such}" }, ntp: 1, _param: {} },
      /outside salt:control: linux, ntp\.$/,
    ],
    ["a key with no value", { virt: { nic: { default: [{ network: null }] } } }, /network: has no value/],
    ["included files", { include: ["other"] }, /include: other files are not read/],
    ["a MAC for no NIC", { node: { mac: { eth9: "x" } } }, /mac:eth9: is not used.* eth0/],
    ["a loader with no path", { node: { loader: { type: "rom" } } }, /loader: has no path/],
    ["an image that is not here", { node: { image: `${local}.gone` } }, /gone is not a file on this machine/],
    [
      "a fault in an unused profile",
      { virt: { disk: { old: [] } } },
      /virt:disk:old: is left out.* lists no disk/,
    ],
  ] as const) {
    it(`warns once of ${what}`, () => {
      assert.match(warningsOf(parts), warning);
      assert.doesNotMatch(warningsOf(parts), /\n/);
    });
  }

  const twins = { node: { a: { provider: "p", size: "small", image: IMAGE }, b: { name: "a" } } };
  for (const [what, parts, message, options] of [
    ["an unknown size", { node: { size: "big" } }, /line \d+: .*web:size: "big" .* Use one of: small\./],
    [
      "an unknown disk profile",
      { size: { disk_profile: "x" } },
      /"x" is not in virt:disk. Use one of: default/,
    ],
    ["an unknown NIC profile", { size: { net_profile: "x" } }, /"x" is not in virt:nic/],
    [
      "an unknown provider",
      {},
      /provider: "kvm1" is not in the option hosts.*: a, b/,
      { hosts: { a: "", b: "" } },
    ],
    ["an override of no node", {}, /no node "wbe".* web.example.org/, { nodes: { wbe: {} } }],
    [
      "an image that only Salt has",
      { node: { image: "salt://a" } },
      /only Salt can fetch salt:\/\/a.* option images/,
    ],
    ["a node with no image", { node: { image: undefined } }, /web: has no image/],
    [
      "a misspelt required key",
      { cluster: { domain: undefined, domian: "x" } },
      /no domain. Is "domian" meant/,
    ],
    ["memory with a unit", { size: { ram: "4G" } }, /ram: must be a whole number of MiB .*"4G"/],
    ["half a CPU", { size: { cpu: 0.5 } }, /cpu: must be a whole number/],
    [
      "an unknown seed",
      { node: { seed: "cloudinit" } },
      /seed: "cloudinit" is not one of: cloud-init, qemu-nbd/,
    ],
    ["text for a boolean", { node: { autostart: "maybe" } }, /autostart: must be true or false/],
    ["a short MAC", { node: { mac: { eth0: "52:54:00" } } }, /is not a MAC address/],
    ["a list for a map", { cluster: { node: ["web"] } }, /node: must be a map .* not a list/],
    ["two nodes of one name", { cluster: twins }, /node:b: is the second node named a.example.org/],
  ] as const) {
    it(`refuses ${what}`, () => assert.throws(() => warningsOf(parts, options), message));
  }

  const outside = process.env.OUTSIDE_INPUTS;
  if (outside) {
    const text = () => readFileSync(join(outside, "salt/control_virt_custom.sls"), "utf8");

    it("names the line of the first reference that the formula's own pillar leaves open", () => {
      assert.throws(
        () => control(text()),
        /line 86: \$\{linux:system:repo:ubuntu:source\} refers to nothing/,
      );
    });

    it("reads the formula's own pillar to its three nodes", () => {
      const repo = { ubuntu: { source: "deb u" }, mcp_saltstack: { source: "deb s" } };
      const { vms, warnings } = control(text(), { parameters: { linux: { system: { repo } } } });
      const { ubuntu1, ubuntu2, ubuntu3 } = vms;
      assert.deepEqual(
        Object.values(vms).map((vm) => [vm.name, vm.uri, vm.seed, vm.saltMinion.master]),
        [
          [
            "ubuntu1.neco.virt.domain.com",
            "qemu+ssh://node01.domain.com/system",
            "cloud-init",
            "config01.dc01.domain.com",
          ],
          [
            "ubuntu2.neco.virt.domain.com",
            "qemu+ssh://node02.domain.com/system",
            "qemu-nbd",
            "master.domain.com",
          ],
          [
            "ubuntu3.neco.virt.domain.com",
            "qemu+ssh://node03.domain.com/system",
            "cloud-init",
            "config01.dc01.domain.com",
          ],
        ],
      );
      assert.equal(ubuntu1.cloudInit.userData.apt.sources["ubuntu.list"].source, "deb u");
      assert.deepEqual([ubuntu2.cloudInit.enabled, ubuntu2.loader.readonly], [false, true]);
      assert.deepEqual(
        ubuntu3.disks.map(({ name, image, sizeGiB }) => [name, image, sizeGiB]),
        [
          ["system", "meowbuntu.qcom2", 4],
          ["repository_snapshot", "snapshot.qcow", 8],
          ["cinder-volume", undefined, 2],
        ],
      );
      const { links, networks } = ubuntu3.cloudInit.networkData;
      assert.deepEqual(
        [links[0].id, networks[0].link, networks[0].ip_address],
        ["ens2", "ens2", "192.168.0.161"],
      );
      assert.deepEqual(ubuntu3.rng.rate, { periodMs: 1800, bytes: 1500 });
      assert.match(warnings, /medium:ram: this is 4 MiB/);
      assert.match(warnings, /salt_minion:config: cloud-init ignores this key/);
      assert.doesNotMatch(warnings, /not used/);
    });
  }
});
