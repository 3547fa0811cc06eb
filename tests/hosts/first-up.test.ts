import assert from "node:assert/strict";
import { outputOf } from "../support/child-process";
import { CliStack } from "../support/cli";
import { labSetting } from "../support/scratch";
import { asRoot, PATIENT, STEP_SECONDS, uri, useStockHost, virsh } from "./stock-host";

/** The README's VM, with the lab's host and image, and the time to boot under double emulation. */
const program = (files: string) => `
  const { LibvirtDomain } = require("pulumi-private-cloud");
  exports.ipAddress = new LibvirtDomain("worker", {
    uri: "${uri}",
    disks: [{ name: "system", image: "${files}/tiny.qcow2", checksum: "${files}/SHA256SUMS", sizeGiB: 20 }],
    nics: [{ network: "default" }],
    files: [{ path: "/etc/api-address", content: "10.10.0.5" }],
    waitFor: "address",
  }, ${JSON.stringify(PATIENT)}).ipAddress;`;

describe("the first up on the stock host, through the real CLI", () => {
  useStockHost();
  let stack: CliStack;
  const running = async () => [await virsh("pool-list", "--name"), await virsh("net-list", "--name")];

  before(async () => {
    stack = await CliStack.of({ "index.js": program(labSetting("LAB_FILES_URL")) });
  });
  after(() => stack.attempt("destroy", "--yes", "--skip-preview"));

  it("meets Debian 13's own versions, AppArmor, and an account with no rights but libvirt's", async () => {
    assert.match(await virsh("version", "--daemon"), /hypervisor: QEMU 10\.[^]*daemon: 11\./);
    assert.match(await virsh("capabilities"), /<model>apparmor</);
    assert.match(await asRoot("cat /sys/kernel/security/apparmor/profiles"), /^libvirtd \(enforce\)/m);
    assert.match(await asRoot("dpkg-query --show cloud-init"), /\t25\./);
    assert.equal(await asRoot("id --groups --name deploy"), "deploy libvirt");
  });

  it("says in the preview that it will make the pool and start the network, and does neither", async () => {
    const printed = await stack.preview();
    assert.match(printed, /no pool "default"\. It will be made in \/var\/lib\/libvirt\/images/);
    assert.match(printed, /network "default" is stopped, and will be started/);
    assert.equal(await virsh("pool-list", "--all", "--name"), "");
    assert.deepEqual(await running(), ["", ""]);
  });

  it("boots the VM, which gets an address", async () => {
    const { status, stdout, stderr } = await outputOf(
      stack.start("up", "--yes", "--skip-preview"),
      STEP_SECONDS,
    );
    assert.equal(status, 0, stdout + stderr);
    const { ipAddress } = await stack.outputs();
    assert.match(await virsh("net-dhcp-leases", "default"), RegExp(` ${ipAddress}/24 `));
    assert.match(await virsh("pool-info", "default"), /Autostart: +yes/);
  });

  it("shows no change on a refresh or a second up", async () => {
    await stack.refresh("--expect-no-changes");
    await stack.up("--expect-no-changes");
  });

  it("keeps the pool and the network after destroy", async () => {
    await stack.destroy();
    assert.deepEqual(await running(), ["default", "default"]);
  });
});
