import assert from "node:assert/strict";
import { join } from "node:path";
import { attributeAt, findAll } from "../../../provider/libvirt/xml";
import { assertSettled, definedXml, disksIn, nicsIn, randomMac, useDomains } from "../../support/domains";
import { uniqueName } from "../../support/scratch";
import { bareVm, imageInfo, usePools, virsh } from "../../support/virsh";

describe("a list that is declared after a VM's import", () => {
  const newVm = useDomains();
  const newPool = usePools();

  async function imported(devices: string) {
    const [name, vm] = [uniqueName("late"), newVm()];
    await bareVm(name, devices, "defined");
    await vm.up({}, { import: name });
    await vm.up({});
    return vm;
  }

  async function withDisk(more = "") {
    const pool = await newPool();
    await virsh("vol-create-as", pool.name, "system", "1M");
    const path = join(pool.folder, "system");
    const vm = await imported(`<disk type="file"><source file="${path}"/><target dev="vda"/>${more}</disk>`);
    return { vm, path, pool: pool.name };
  }

  const card = (mac: string) =>
    `<interface type="bridge"><mac address="${mac}"/><source bridge="old"/><model type="e1000"/></interface>`;

  it("adds a disk, leaves the system disk as it is, and shows how to name that", async () => {
    const { vm, path, pool } = await withDisk();
    const data = { name: "data", sizeGiB: 1 / 64, pool };
    const { warnings } = await vm.preview({ disks: [data] });
    assert.ok(
      warnings.includes(
        `disks[0] is added as a new disk. To mean one that the VM has, write { volume: "${path}" }.`,
      ),
    );
    await vm.up({ disks: [data] });
    const paths = async () => disksIn(await definedXml(vm.id)).map((disk) => disk.path);
    const both = await paths();
    assert.deepEqual(await Promise.all(both.map(async (one) => (await imageInfo(one))["virtual-size"])), [
      2 ** 20,
      2 ** 24,
    ]);
    await assertSettled(vm, { disks: [data] });

    assert.equal((await vm.up({ disks: [{ volume: path }, data] })).warnings, "");
    assert.deepEqual(await paths(), both);
    await vm.destroy();
  });

  it("leaves the system disk first in the boot order", async () => {
    const { vm, path, pool } = await withDisk();
    const data = { name: "data", sizeGiB: 1 / 64, pool };
    for (const disks of [[data], [{ ...data, name: "more" }, data]]) {
      await vm.up({ bootOrder: ["hd"], disks });
      const devices = findAll(await definedXml(vm.id), "devices/disk");
      const first = devices.find((disk) => attributeAt(disk, "boot", "order") === "1");
      assert.equal(attributeAt(first, "source", "file"), path);
    }
    await vm.destroy();
  });

  it("stops at a disk whose name is the serial of one that the VM has", async () => {
    const { vm, pool } = await withDisk("<serial>data</serial>");
    await assert.rejects(
      vm.preview({ disks: [{ name: "data", sizeGiB: 1, pool }] }),
      /disks\[0\].name: is the serial.*volume/,
    );
  });

  it("adds a card on another bridge, and moves one only by its MAC", async () => {
    const mac = randomMac();
    const vm = await imported(card(mac));
    const sources = async () => nicsIn(await definedXml(vm.id)).map(({ source }) => source);
    assert.match(
      (await vm.up({ nics: [{ bridge: "new" }] })).warnings,
      new RegExp(`new card.*mac: "${mac}"`),
    );
    assert.deepEqual(await sources(), ["old", "new"]);
    await vm.up({ nics: [{ bridge: "new" }, { bridge: "moved", mac }] });
    assert.deepEqual(await sources(), ["moved", "new"]);
  });

  it("takes the only card on a bridge, and stops where there are two", async () => {
    const nics = [{ bridge: "old", model: "virtio" }];
    const one = await imported(card(randomMac()));
    await one.up({ nics });
    assert.deepEqual(
      nicsIn(await definedXml(one.id)).map(({ model }) => model),
      ["virtio"],
    );

    const macs = [randomMac(), randomMac()];
    const two = await imported(macs.map(card).join(""));
    await assert.rejects(
      two.preview({ nics }),
      new RegExp(`nics\\[0\\]: could be any of 2 .*${macs.join(".*")}`),
    );
  });
});
