import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { snapshotNames } from "../../lab/snapshot/snapshots";
import { run } from "../../support/child-process";
import { bridgeOfDefault, domainsNamed, IDLE, undefine, volumesOf } from "../../support/domains";
import { Guide } from "../../support/guide";
import { labSetting, scratchFolder, uniqueName } from "../../support/scratch";
import { virsh, virshAt } from "../../support/virsh";

const [kvm1, kvm2] = [labSetting("LIBVIRT_DEFAULT_URI"), labSetting("LAB_LIBVIRT_OTHER_URI")];
const HOSTS = { "qemu+ssh://kvm1.example.org/system": kvm1, "qemu+ssh://kvm2.example.org/system": kvm2 };
const FILES = labSetting("LAB_FILES_URL");

describe("the guides for libvirt hosts", function () {
  this.timeout(1_200_000);
  let guide: Guide;
  afterEach(() => guide.stack.attempt("destroy", "--yes", "--skip-preview"));

  it("lead to a first VM", async () => {
    const key = join(scratchFolder(), "key");
    await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key);
    guide = await Guide.of("first-vm.md", {
      ...HOSTS,
      "debian-13.qcow2": "guest.qcow2",
      "https://images.example.org": FILES,
      "~/.ssh/id_ed25519": key,
      "-J kvm1.example.org": `-F none -i ${key} -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null`,
    });
    await guide.follow("Describe the VM");
    assert.match((await guide.follow("Bring it up"))[1], /^web$/m);
    const { id } = (await guide.stack.resources()).web;
    assert.match((await guide.follow("Change it, and delete it"))[0], /1 updated/);
    assert.deepEqual(await volumesOf(id), []);
  });

  it("lead through a resize, a snapshot and a drain", async () => {
    const domain = `${uniqueName("guide")}.test`;
    guide = await Guide.of("maintenance.md", {
      ...HOSTS,
      "https://images.example.org/debian-13.qcow2": labSetting("LAB_TINY_IMAGE"),
      '"example.org",': `"${domain}", migrationAddresses: { kvm1: "127.0.0.1", kvm2: "127.0.0.1" },`,
      br0: await bridgeOfDefault(),
      // The small guest has no SSH server.
      '"ssh"': '"address"',
      1024: "128",
      2048: "192",
    });
    const nodesOn = async (uri: string) =>
      (await virshAt(uri, "list", "--name")).split("\n").filter((name) => name.endsWith(domain));
    const db1 = `db1.${domain}`;
    await guide.follow("Resizing, snapshots and draining a host");
    await guide.follow("Resize");
    assert.match(await virsh("dumpxml", db1), />196608<\/memory>/);
    await guide.follow("Take a snapshot, and go back to it", async (step) => {
      assert.deepEqual(await snapshotNames(db1), step < 2 ? ["before-upgrade"] : []);
      if (step === 1) assert.equal(await virsh("domstate", "--reason", db1), "running (from snapshot)");
    });
    await guide.follow("Drain a host", async (step) => {
      assert.deepEqual(await nodesOn(kvm1), step === 0 ? [] : [db1]);
      assert.equal((await nodesOn(kvm2)).length, 3 - step);
    });
  });

  it("lead to a program for what runs", async () => {
    const name = uniqueName("byhand");
    const shape = ["--memory=64", "--osinfo=debian11", "--import", "--disk=none", "--network=none"];
    await run("virt-install", `--name=${name}`, ...shape, "--graphics=none", "--noautoconsole");
    const [id] = await domainsNamed(name);
    // The lab's host also has other tests' VMs.
    guide = await Guide.of("adopting.md", { ...HOSTS, "--out": `--name ${name} --out` });
    try {
      await guide.follow("Adopting what already runs");
      assert.equal((await guide.stack.resources())[name].id, id);
    } finally {
      await undefine(id);
    }
  });

  it("lead from a Salt pillar to its VMs", async () => {
    const [domain, images] = [`${uniqueName("pillar")}.test`, scratchFolder()];
    await run("qemu-img", "create", "-qf", "qcow2", join(images, "debian.qcow2"), "64M");
    guide = await Guide.of("moving-from-salt.md", { ...HOSTS, "/srv/salt/": `${images}/` });
    const node = { provider: "kvm1.example.org", image: "salt://debian.qcow2", size: "small" };
    const control = {
      size: { small: { cpu: 1, ram: 128 } },
      cluster: { infra: { engine: "virt", domain, seed: false, node: { web1: node } } },
    };
    const virt = { nic: { default: [{ name: "eth0", network: "default" }] } };
    guide.stack.write({ "control.sls": JSON.stringify({ virt, salt: { control } }) });
    await guide.follow("Taking over");
    assert.equal(await virsh("domstate", `web1.${domain}`), "running");
    assert.equal((await guide.stack.resources())["infra-web1"].protect, undefined);
    await virsh("destroy", `web1.${domain}`);
  });

  it("lead to a deployment, and to a check that sees drift", async () => {
    const [name, journal] = [uniqueName("ci"), scratchFolder()];
    guide = await Guide.of("ci.md", { "/var/lib/ci/journal": journal });
    const args = JSON.stringify({ ...IDLE, name });
    guide.stack.write({ "index.js": `new (require("pulumi-private-cloud").LibvirtDomain)("vm", ${args});` });
    for (const heading of ["Deploying", "A nightly drift check"]) await guide.follow(heading);
    const passing = await guide.run("pulumi stack init prod; sh deploy.sh; sh drift.sh");
    assert.equal(passing.status, 0, passing.output);
    const state = await guide.stack.exported();
    await virsh("autostart", name);
    const { status, output } = await guide.run("sh drift.sh");
    assert.notEqual(status, 0);
    assert.match(output, /autostart\s*: true => false/);
    assert.equal(await guide.stack.exported(), state);
  });

  it("lead to a unit test that can fail", async () => {
    guide = await Guide.of("unit-testing.md");
    assert.match((await guide.follow("Unit-testing a program"))[1], /pass 1/);
    const program = readFileSync(join(guide.stack.folder, "index.ts"), "utf8");
    guide.stack.write({ "index.ts": program.replace("host=", "port=") });
    assert.match((await guide.run("npx tsx --test index.test.cjs")).output, /fail 1/);
  });
});
