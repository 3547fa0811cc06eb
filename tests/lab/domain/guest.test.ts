/** What needs a guest that answers. The tiny one boots in seconds. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { find } from "../../../provider/libvirt/xml";
import { LibvirtDomain } from "../../../sdk";
import { run } from "../../support/child-process";
import {
  assertSettled,
  bridgeOfDefault,
  disksIn,
  domainsNamed,
  IDLE,
  liveXml,
  memoryMiBIn,
  nicsIn,
  runOf,
  useDomains,
} from "../../support/domains";
import { Guest } from "../../support/guest";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { labSetting } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { virsh } from "../../support/virsh";

describe("a VM with a guest", () => {
  useEmptyCache();
  const newVm = useDomains();
  let vm, args;

  before(async () => {
    vm = newVm();
    args = {
      type: "qemu",
      memoryMiB: 256,
      autostart: false,
      user: "deploy",
      waitFor: "address",
      disks: [{ image: labSetting("LAB_TINY_IMAGE") }, { name: "data", sizeGiB: 0.01 }],
      nics: [{ network: "default" }],
    };
    await vm.up(args);
  });

  it("is waited for until it has the address of its lease", async () => {
    const { ipAddress, addresses, connection, macs } = vm.outputs;
    assert.ok((await virsh("net-dhcp-leases", "default", "--mac", macs[0])).includes(` ${ipAddress}/`));
    assert.deepEqual(addresses, [ipAddress]);
    assert.deepEqual(connection, { host: ipAddress, port: 22, user: "deploy", machineId: vm.id });
    await assertSettled(vm, args);
  });

  it("is the same machine to its dependents in the preview of more memory, at an address that may change", async () => {
    class AsDependentsReadIt extends LibvirtDomain {
      machineId = pulumi.output(this.connection).machineId;
      userData = pulumi.interpolate`mac: ${this.macs[0]}`;
    }
    const subject = Object.assign(new Subject(AsDependentsReadIt, vm.name), { state: vm.state });
    const { step, values } = await subject.knownInPreview({ ...args, memoryMiB: 512 });
    assert.deepEqual(
      [step, values.machineId, values.userData],
      ["update", vm.id, `mac: ${vm.outputs.macs[0]}`],
    );
    assert.ok(!("ipAddress" in values));
    assert.ok(!("machineId" in (await subject.knownInPreview({ ...args, running: false })).values));
  });

  it("is kept when SSH never answers, and the error says what was seen", async () => {
    const waiting = vm.timeOut({ ...args, waitFor: "ssh" }, /waiting for SSH/);
    await assert.rejects(
      waiting,
      new RegExp(`waiting for SSH on port 22. DHCP leases: ${vm.outputs.ipAddress}`),
    );
    assert.equal(await virsh("domstate", vm.id), "running");
  });

  it("is found by its agent where there is no lease, without its loopback address", async () => {
    const before = await runOf(vm.id);
    const bridge = await bridgeOfDefault();
    await new Guest(vm.id).run(
      "killall udhcpc; ip addr flush dev eth0; ip addr add 169.254.1.1/16 dev eth0; ip addr add 192.0.2.7/24 dev eth0",
    );
    await vm.up((args = { ...args, nics: [{ bridge }] }));
    assert.deepEqual([vm.outputs.addresses, await runOf(vm.id)], [["192.0.2.7"], before]);
  });

  it("gives up a disk, a NIC and its RNG without a restart", async () => {
    const [before, [, data]] = [await runOf(vm.id), vm.outputs.diskPaths];
    await vm.up(
      (args = {
        ...args,
        disks: args.disks.slice(0, 1),
        nics: [],
        rng: false,

        waitFor: "running",
      }),
    );
    await virsh("vol-delete", data);
    const live = await liveXml(vm.id);
    assert.deepEqual([live.attributes.id, nicsIn(live), find(live, "devices/rng")], [before, [], undefined]);
    assert.ok(!disksIn(live).some(({ path }) => path === data));
    await assertSettled(vm, args);
  });

  it("gives memory back and takes it again through its balloon, without a restart", async () => {
    // The lab's guests come without this driver.
    const modules = join(labSetting("LAB_GUEST_ROOT"), "../boot/lib/modules");
    const driver = readFileSync(
      join(modules, readdirSync(modules)[0], "kernel/drivers/virtio/virtio_balloon.ko"),
    );
    await new Guest(vm.id).run(`echo ${driver.toString("base64")} | base64 -d >/tmp/b.ko; insmod /tmp/b.ko`);
    const before = await runOf(vm.id);
    for (const memoryMiB of [240, 248]) {
      await vm.up((args = { ...args, memoryMiB }));
      assert.deepEqual([await runOf(vm.id), memoryMiBIn(await liveXml(vm.id))], [before, memoryMiB]);
    }
    await assertSettled(vm, args);
  });

  it("is shut down by its guest, even when paused, and not by force", async () => {
    await virsh("suspend", vm.id);
    await vm.up({ ...args, running: false });
    assert.equal(await virsh("domstate", "--reason", vm.id), "shut off (shutdown)");
  });
});

describe("a VM whose guest never gets an address", () => {
  const newVm = useDomains();

  it("is kept, and the error says what each source answered", async () => {
    const vm = newVm();

    const args = { ...IDLE, nics: [{ bridge: await bridgeOfDefault() }] };
    await vm.up(args);
    await assert.rejects(
      vm.timeOut({ ...args, waitFor: "address" }, /waiting for an address/),
      /Gave up after \d+ s \(waiting for an address. DHCP leases: none; guest agent: not running; ARP: /,
    );
    assert.deepEqual([await domainsNamed(vm.name), await virsh("domstate", vm.id)], [[vm.id], "running"]);
  });
});

describe("a VM on a host that is reached over SSH", () => {
  useEmptyCache();
  const newVm = useDomains();

  it("gets its image and its drive through libvirt", async () => {
    const vm = newVm();
    const there = (...words: string[]) => run("virsh", "-c", labSetting("LAB_LIBVIRT_OTHER_URI"), ...words);
    await vm.up({
      ...IDLE,
      seed: "cloud-init",
      uri: labSetting("LAB_LIBVIRT_SSH_URI"),
      disks: [{ image: localFile(rawImage(2 ** 20)) }],
    });
    const { id } = vm;
    assert.deepEqual([await there("domstate", id), await domainsNamed(vm.name)], ["running", []]);
    assert.equal(
      (await there("vol-list", "default")).split("\n").filter((line) => line.includes(id)).length,
      2,
    );
    await vm.destroy();
    assert.ok(!(await there("vol-list", "default")).includes(id));
  });
});
