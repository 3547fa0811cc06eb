import assert from "node:assert/strict";
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { execFileSync } from "../support/child-process";
import { CliStack } from "../support/cli";
import { madeBySalt } from "../support/salt-made";
import { labSetting, scratchFolder, uniqueName } from "../support/scratch";

const hosts = { kvm1: labSetting("LIBVIRT_DEFAULT_URI"), kvm2: labSetting("LAB_LIBVIRT_OTHER_URI") };
const virsh = (host: string, ...args: string[]) =>
  execFileSync("virsh", ["-q", "-c", hosts[host], ...args], { encoding: "utf8" }).trim();

describe("examples/salt-cluster", function () {
  this.timeout(600_000);
  const domain = `${uniqueName("salt")}.test`;
  const vmsOn = (host: string, ...flags: string[]) =>
    virsh(host, "list", "--name", ...flags)
      .split("\n")
      .filter((name) => name.endsWith(domain))
      .map((name) => name.split(".")[0])
      .sort();
  /** A running VM's XML holds the id that a restart changes. */
  const xmlOf = (host: string, node: string) => virsh(host, "dumpxml", `${node}.${domain}`);
  const images = scratchFolder();
  let saltImages: string;
  let stack: CliStack;

  function configure(nodes: string[], importExisting = false) {
    // These guests take no notice of the power button, and cannot install Salt.
    const override = { shutdownTimeoutSeconds: 0, saltMinion: { install: false } };
    const overrides = Object.fromEntries(nodes.map((node) => [node, override]));
    const settings = { hosts, images, parameters: { _param: { domain } }, nodes: overrides, importExisting };
    const config = Object.entries(settings).map(([key, value]) => [`salt-cluster:${key}`, value]);
    const file = `Pulumi.${stack.name}.yaml`;
    const held = parse(readFileSync(join(stack.folder, file), "utf8"));
    stack.write({ [file]: JSON.stringify({ ...held, config: Object.fromEntries(config) }) });
  }

  before(async () => {
    // QEMU runs as another user, who cannot enter a scratch folder.
    saltImages = mkdtempSync(join(tmpdir(), "salt-images-"));
    chmodSync(saltImages, 0o755);
    // A blank image costs no CPU. Only the one that qemu-nbd edits needs a filesystem.
    execFileSync("qemu-img", ["create", "-qf", "qcow2", join(images, "debian.qcow2"), "64M"]);
    symlinkSync(labSetting("LAB_TINY_IMAGE"), join(images, "appliance.qcow2"));
    stack = await CliStack.example("salt-cluster");
    stack.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = scratchFolder();
  });

  after(async () => {
    if (Object.keys(hosts).some((host) => vmsOn(host, "--all").length > 0)) {
      await stack.attempt("state", "unprotect", "--all", "--yes");
      await stack.attempt("destroy", "--yes", "--skip-preview");
    }
    for (const node of vmsOn("kvm1")) virsh("kvm1", "destroy", `${node}.${domain}`);
    for (const node of vmsOn("kvm1", "--all")) virsh("kvm1", "undefine", `${node}.${domain}`);
    rmSync(saltImages, { recursive: true, force: true });
  });

  it("brings up the pillar's three VMs on two hosts", async () => {
    configure(["web1", "db1", "proxy1"]);
    // A cluster reads the stack's state, of which there is none yet.
    assert.match(await stack.preview(), /5 to create/);
    assert.doesNotMatch(await stack.up(), /control\.sls/);
    assert.deepEqual([vmsOn("kvm1"), vmsOn("kvm2")], [["web1"], ["db1", "proxy1"]]);
    assert.deepEqual(vmsOn("kvm2", "--autostart"), ["db1"]);

    const db1 = xmlOf("kvm2", "db1");
    assert.match(db1, /<currentMemory unit='KiB'>1048576<[^]*>2<\/vcpu>/);
    assert.match(virsh("kvm2", "domblkinfo", `db1.${domain}`, "vdb"), /Capacity: +21474836480\n/);
    assert.doesNotMatch(db1, /<backingStore type/);
    assert.match(db1, /device='cdrom'/);
    assert.doesNotMatch(xmlOf("kvm2", "proxy1"), /device='cdrom'/);

    const { children } = (await stack.outputs()).inventory.all;
    assert.deepEqual(Object.keys(children.host_kvm2.hosts), [`db1.${domain}`, `proxy1.${domain}`]);
  });

  it("imports a running VM that Salt made and deletes a removed node, touching no other", async () => {
    const devices = "<interface type='network'><source network='default'/><model type='virtio'/></interface>";
    await madeBySalt(`old1.${domain}`, saltImages, { memoryMiB: 512, diskMiB: 4096, devices });
    const kept = () => [xmlOf("kvm1", "old1"), xmlOf("kvm1", "web1"), xmlOf("kvm2", "db1")];
    const before = kept();
    const pillar = parse(readFileSync(join(stack.folder, "control.sls"), "utf8"));
    const { node } = pillar.salt.control.cluster.infra;
    node.old1 = {
      provider: "kvm1",
      size: "small",
      image: "salt://images/long-gone.qcow2",
      img_dest: saltImages,
    };
    delete node.proxy1;
    stack.write({ "control.sls": stringify(pillar) });

    configure(["web1", "db1", "old1"], true);
    await stack.up();
    assert.equal((await stack.resources())["infra-old1"].id, virsh("kvm1", "domuuid", `old1.${domain}`));
    configure(["web1", "db1", "old1"]);
    await stack.up();
    await stack.preview("--refresh", "--expect-no-changes");
    assert.deepEqual(vmsOn("kvm2", "--all"), ["db1"]);
    assert.deepEqual(kept(), before);
  });

  it("destroys every VM, and keeps the disk that it did not make", async () => {
    await stack.destroy();
    for (const host of Object.keys(hosts)) {
      assert.deepEqual(vmsOn(host, "--all"), []);
      assert.ok(!virsh(host, "vol-list", "default").includes(domain));
    }
    assert.ok(existsSync(join(saltImages, `old1.${domain}`, "system.qcow2")));
  });
});
