import assert from "node:assert/strict";
import { LibvirtPool, LibvirtVolume } from "../../sdk";
import { adoptHost, assertImportsCleanly } from "../support/command-line";
import { assertSettled, useDomains } from "../support/domains";
import { Guest } from "../support/guest";
import { labSetting } from "../support/scratch";
import { Subject } from "../support/subject";
import { xmlFile } from "../support/virsh";
import { asRoot, PATIENT, SPARE_DISK, uri, useStockHost, virsh } from "./stock-host";

const poolArgs = { uri, type: "logical", source: { name: "vms", devices: [SPARE_DISK] } };

/** The sizes of the host's logical volumes in MiB, by path. */
async function logicalVolumes() {
  const { report } = JSON.parse(await asRoot("lvs --reportformat json --units m --nosuffix -o path,size"));
  return Object.fromEntries(report[0].lv.map(({ lv_path, lv_size }) => [lv_path, Number(lv_size)]));
}

/** LVM pads the seed to 4 MiB with zeros, each of which BusyBox's grep would take for a line. */
const countInSeed = (text: string) => `head -c 131072 /dev/sr0 | tr -d '\\0' | grep -c '${text}'`;

const signatureOf = (device: string) => asRoot(`blkid --probe -o value -s TYPE ${device} || true`);

describe("an LVM pool on the stock host, with a VM's disks, image and seed in it", () => {
  useStockHost();
  const vm = useDomains()();
  const [pool, volume] = [new Subject(LibvirtPool), new Subject(LibvirtVolume)];
  const guest = () => new Guest(vm.id, uri);
  let args;

  after(async () => {
    await volume.destroy();
    await pool.destroy();
  });

  it("makes the volume group from a blank disk", async () => {
    await pool.up(poolArgs);
    assert.equal(await asRoot("pvs --noheadings --separator : -o pv_name,vg_name"), `${SPARE_DISK}:vms`);
    await assertSettled(pool, poolArgs);
  });

  it("boots a VM from it, whose guest reads its seed", async () => {
    const volumeArgs = { uri, pool: pool.outputs.name, sizeGiB: 0.01 };
    await volume.up(volumeArgs);
    args = {
      uri,
      memoryMiB: 256,
      pool: pool.outputs.name,
      disks: [
        { name: "system", image: labSetting("LAB_TINY_IMAGE"), sizeGiB: 0.125 },
        { name: "empty", sizeGiB: 0.01 },
        { name: "data", volume: volume.outputs.path, format: volume.outputs.format },
      ],
      nics: [{ network: "default" }],
      files: [{ path: "/etc/greeting", content: "first seed" }],
      onSeedChange: "reseed",
      // To ask for the agent by virsh all through the boot would take a third of the host's one processor.
      waitFor: "address",
      shutdownTimeoutSeconds: 0,
    };
    await vm.up(args, PATIENT);
    const sizes = await logicalVolumes();
    // LVM rounds up to its extents of 4 MiB.
    assert.deepEqual(
      vm.outputs.diskPaths.map((path) => sizes[path]),
      [128, 12, 12],
    );
    await guest().waitForAgent();
    assert.equal(await guest().run(countInSeed("first seed")), "1");
    await assertSettled(vm, args, PATIENT);
    await assertSettled(volume, volumeArgs);
  });

  it("is not deleted while it holds volumes", async () => {
    await assert.rejects(pool.destroy(), /cannot be deleted while it holds volumes/);
  });

  it("gives the running VM another disk and a new seed", async () => {
    const run = await virsh("domid", vm.id);
    args.disks.push({ name: "more", sizeGiB: 0.02 });
    args = { ...args, files: [{ path: "/etc/greeting", content: "second seed" }], restart: "never" };
    await vm.up(args, PATIENT);
    assert.equal(await virsh("domid", vm.id), run);
    assert.match(await virsh("domblklist", vm.id), RegExp(`vdd +${vm.outputs.diskPaths[3]}`));
    assert.equal(await guest().run(countInSeed("second seed")), "1");
    await assertSettled(vm, args, PATIENT);
  });

  it("loses the VM's volumes with the VM, and leaves the disk blank when it is deleted", async () => {
    await vm.destroy();
    assert.deepEqual(Object.keys(await logicalVolumes()), [volume.outputs.path]);
    await volume.destroy();
    await pool.destroy();
    assert.equal(await signatureOf(SPARE_DISK), "");
  });
});

describe("an LVM pool on storage that someone else has made", () => {
  useStockHost();
  const pool = new Subject(LibvirtPool);

  afterEach(async () => {
    await pool.destroy();
    await asRoot(`wipefs --all ${SPARE_DISK}`);
  });

  it("refuses a disk that holds a file system", async () => {
    await asRoot(`mkfs.ext4 -q ${SPARE_DISK} 16M`);
    await assert.rejects(pool.up(poolArgs), /source: .*Format of device .*none is ever overwritten/);
    await pool.destroy();
    assert.equal(await signatureOf(SPARE_DISK), "ext4");
  });

  it("keeps a volume group that was there", async () => {
    await asRoot(`vgcreate vms ${SPARE_DISK}`);
    await pool.up(poolArgs);
    await pool.destroy();
    assert.equal(await asRoot("vgs --noheadings -o name"), "vms");
  });

  it("is adopted, with its volume and the VM that has it", async () => {
    const vm = `<domain type="qemu"><name>vms-web</name><memory unit="MiB">64</memory><os><type>hvm</type></os>
      <devices><disk type="block"><driver name="qemu" type="raw"/><source dev="/dev/vms/vms-system"/>
      <target dev="vda" bus="virtio"/></disk></devices></domain>`;
    await asRoot(`vgcreate vms ${SPARE_DISK}; lvcreate --yes --size 12m --name vms-system vms`);
    await virsh(`pool-define-as vms logical; pool-start vms; define ${xmlFile(vm)}`);
    try {
      const { stack, report, program } = await adoptHost(uri, "--name", "vms*");
      assert.deepEqual(report.adopted.map(({ kind }) => kind).sort(), ["pool", "vm", "volume"]);
      assert.match(program, /volume: vmsSystemVolume\.path/);
      await assertImportsCleanly(stack, program, () =>
        Promise.all([virsh("dumpxml vms-web"), logicalVolumes()]),
      );
    } finally {
      await virsh("undefine vms-web; pool-destroy vms; pool-undefine vms");
      await asRoot("vgremove --yes vms");
    }
  });
});
