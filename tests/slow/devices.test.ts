/** The typed devices in running VMs, as the host and the guest see them. */
import assert from "node:assert/strict";
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { attributeAt, findAll } from "../../provider/libvirt/xml";
import { run } from "../support/child-process";
import { assertSettled, bridgeOfDefault, IDLE, liveXml, runOf, useDomains } from "../support/domains";
import { BOOT_TIMEOUT_MS, Guest } from "../support/guest";
import { useEmptyCache } from "../support/images";
import { labSetting, scratchFolder, uniqueName } from "../support/scratch";
import { virsh } from "../support/virsh";
import { until } from "../support/wait";

const hostSideOf = async (id: string, index: number) =>
  attributeAt(findAll(await liveXml(id), "devices/interface")[index], "target", "dev")!;

/** The tiny guest has no virtiofs driver, so it is given its kernel's on a disk. */
async function driversDisk(folder: string) {
  const modules = join(labSetting("LAB_GUEST_ROOT"), "../boot/lib/modules");
  const archive = join(folder, "drivers.tar");
  await run("tar", "-cf", archive, "-C", join(modules, readdirSync(modules)[0], "kernel/fs/fuse"), ".");
  return { volume: archive, format: "raw" };
}

describe("a guest with typed devices", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  useEmptyCache();
  const newVm = useDomains();
  let vm, args, guest: Guest, firstRun: string, folder: string;

  before(async () => {
    folder = join(labSetting("LAB_STATE"), uniqueName("shared"));
    for (const name of ["a", "b"]) {
      mkdirSync(join(folder, name), { recursive: true });
      writeFileSync(join(folder, name, "file"), `in ${name}`);
    }
    args = {
      type: "qemu",
      memoryMiB: 256,
      autostart: false,
      disks: [{ image: labSetting("LAB_TINY_IMAGE") }, await driversDisk(folder)],
      nics: [{ network: "default" }, { direct: { device: await bridgeOfDefault() } }],
      sharedFolders: [{ path: join(folder, "a"), tag: "a" }],
      tpm: true,
    };
    await (vm = newVm()).up(args);
    [guest, firstRun] = [new Guest(vm.id), await runOf(vm.id)];
    await guest.waitForAgent();
  });
  after(async () => {
    await vm?.destroy();
    rmSync(folder, { recursive: true });
  });

  async function changeLive(more) {
    args = { ...args, ...more };
    assert.doesNotMatch((await vm.up(args)).warnings, /will be restarted/);
    assert.equal(await runOf(vm.id), firstRun);
    await assertSettled(vm, args);
  }

  it("has a processor with what EL 9 and EL 10 need", async () => {
    const flags = /^flags.*/m.exec(await guest.read("/proc/cpuinfo"))![0].split(/\s+/);
    const needed = "cx16 popcnt sse4_2 ssse3 avx avx2 bmi2 f16c fma movbe xsave".split(" ");
    assert.deepEqual(
      needed.filter((flag) => !flags.includes(flag)),
      [],
    );
  });

  it("has a TPM 2.0", async () => {
    assert.equal(await guest.read("/sys/class/tpm/tpm0/tpm_version_major"), "2\n");
  });

  it("sends over macvtap", async () => {
    const device = await hostSideOf(vm.id, 1);
    const link = async () =>
      JSON.parse(await run("ip", "-json", "-details", "-stats", "link", "show", device))[0];
    const { linkinfo, address } = await link();
    assert.deepEqual(
      [linkinfo.info_kind, linkinfo.info_data.mode, address],
      ["macvtap", "bridge", vm.outputs.macs[1]],
    );
    await until("the guest's DHCP requests pass", async () => (await link()).stats64.tx.bytes > 600);
  });

  it("reads and writes a shared folder", async () => {
    await guest.run("cd /tmp; tar xf /dev/vdb; insmod fuse.ko; insmod virtiofs.ko; mkdir /a /b");
    assert.equal(await guest.run("mount -t virtiofs a /a; echo back >/a/new; sync; cat /a/file"), "in a");
    assert.equal(readFileSync(join(folder, "a/new"), "utf8"), "back\n");
  });

  it("loses and gains a macvtap NIC while it runs, and is to be restarted for another mode", async () => {
    const [nic, direct] = args.nics;
    await changeLive({ nics: [nic] });
    await changeLive({ nics: [nic, direct] });
    assert.match(await hostSideOf(vm.id, 1), /^macvtap/);
    const vepa = { ...args, nics: [nic, { direct: { ...direct.direct, mode: "vepa" } }] };
    assert.match((await vm.preview(vepa)).warnings, /will be restarted for nics/);
  });

  it("is restarted for another folder, which this libvirt would crash on plugging in", async () => {
    const sharedFolders = [...args.sharedFolders, { path: join(folder, "b"), tag: "b" }];
    const { warnings } = await vm.up({ ...args, sharedFolders, shutdownTimeoutSeconds: 0 });
    assert.match(warnings, /may be restarted for sharedFolders[^]*will be restarted for sharedFolders/);
    assert.equal(findAll(await liveXml(vm.id), "devices/filesystem").length, 2);
  });

  it("has its TPM's state deleted with it, and keeps the shared folder's files", async () => {
    const { id } = vm;
    const states = () => readdirSync(join(labSetting("LAB_STATE"), "libvirt/lib/swtpm"));
    assert.ok(states().includes(id));
    await vm.destroy();
    assert.ok(!states().includes(id));
    assert.deepEqual(readdirSync(join(folder, "a")).sort(), ["file", "new"]);
  });
});

describe("a running VM with no guest", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  const newVm = useDomains();

  it("tries its devices in the boot order, and is restarted for another", async () => {
    const vm = newVm();
    async function firstTried(bootOrder: string[]) {
      const logPath = join(scratchFolder(), "console.log");
      await vm.up({
        ...IDLE,
        disks: [{ sizeGiB: 0.01 }],
        nics: [{ network: "default" }],
        console: { logPath },
        extraXml: "<os><bios useserial='yes'/></os>",
        bootOrder,
      });
      return until(
        "the BIOS boots",
        () => /Booting from (ROM|Hard Disk)/.exec(readFileSync(logPath, "latin1"))?.[1],
        300,
      );
    }
    assert.equal(await firstTried(["hd", "network"]), "Hard Disk");
    assert.equal(await firstTried(["network", "hd"]), "ROM");
    assert.match(vm.warnings, /restarted for bootOrder/);
    await vm.destroy();
  });

  it("starts with a 9p folder", async () => {
    const [vm, path] = [newVm(), join(labSetting("LAB_STATE"), uniqueName("shared"))];
    mkdirSync(path);
    chmodSync(path, 0o755);
    await vm.up({ ...IDLE, sharedFolders: [{ path, tag: "nine", driver: "9p", readonly: true }] });
    assert.match(await virsh("qemu-monitor-command", "--hmp", vm.id, "info qtree"), /mount_tag = "nine"/);
    await vm.destroy();
    rmSync(path, { recursive: true });
  });
});

describe("a VM in a user's session", () => {
  const newVm = useDomains();

  it("is refused the devices that need the system's daemon", async () => {
    const uri = labSetting("LAB_LIBVIRT_SSH_URI").replace("/system", "/session").replace("//", "//tenant@");
    const cases: [object, RegExp][] = [
      [{ nics: [{ direct: { device: "lo" } }] }, /^nics\[0\].direct: needs the host's system daemon/],
      [
        { nics: [{ bridge: "br0", bandwidth: { inbound: { averageKBps: 1 } } }] },
        /^nics\[0\].bandwidth: needs/,
      ],
      [{ sharedFolders: [{ path: "/srv", tag: "a" }] }, /^sharedFolders\[0\].driver: .*from libvirt 10/],
    ];
    for (const [args, message] of cases)
      await assert.rejects(newVm().preview({ ...IDLE, uri, ...args }), { message });
  });
});
