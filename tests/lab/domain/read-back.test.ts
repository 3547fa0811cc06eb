/** What libvirt accepts and then does not store. */
import assert from "node:assert/strict";
import { attributeAt, textAt } from "../../../provider/libvirt/xml";
import { assertSettled, definedXml, memoryMiBIn, STOPPED, useDomains } from "../../support/domains";
import { uniqueName } from "../../support/scratch";
import { virsh, xmlFile } from "../../support/virsh";

const cells = (mib: number) => `<cpu><numa><cell id='0' cpus='0' memory='${mib}' unit='MiB'/></numa></cpu>`;

describe("a VM with NUMA cells", () => {
  const newVm = useDomains();
  const tooMuch = { message: /^memoryMiB: 128 is more than the 64 MiB of the VM's NUMA cells/ };

  it("is refused more memory than they hold, and takes it with larger cells", async () => {
    const vm = newVm();
    const args = { ...STOPPED, extraXml: cells(64) };
    await assert.rejects(vm.preview({ ...args, memoryMiB: 128 }), tooMuch);
    await vm.up(args);
    await assert.rejects(vm.preview({ ...args, memoryMiB: 128 }), tooMuch);
    await assert.rejects(
      vm.preview({ ...args, extraXml: cells(32) }),
      /memoryMiB: 64 is more than the 32 MiB/,
    );
    for (const memoryMiB of [128, 96]) {
      const next = { ...args, memoryMiB, extraXml: cells(128) };
      await vm.up(next);
      assert.equal(memoryMiBIn(await definedXml(vm.id)), memoryMiB);
      await assertSettled(vm, next);
    }
  });

  it("gets their memory where the program names none", async () => {
    const vm = newVm();
    const { warnings } = await vm.up({ ...STOPPED, memoryMiB: undefined, extraXml: cells(64) });
    assert.match(warnings, /Set memoryMiB: 64/);
    assert.equal(memoryMiBIn(await definedXml(vm.id)), 64);
  });

  it("is refused it after an import too", async () => {
    const [vm, name] = [newVm(), uniqueName("numa")];
    const xml = `<domain type='qemu'><name>${name}</name><os><type>hvm</type></os>${cells(64)}</domain>`;
    await virsh("define", xmlFile(xml));
    await vm.up({ memoryMiB: 64 }, { import: name });
    await assert.rejects(vm.preview({ memoryMiB: 128 }, { import: name }), tooMuch);
    await vm.up({ memoryMiB: 128, extraXml: cells(128) }, { import: name });
    assert.equal(memoryMiBIn(await definedXml(name)), 128);
  });
});

describe("a definition that libvirt stores otherwise", () => {
  const newVm = useDomains();

  it("fails the update, and leaves the VM as it was", async () => {
    const vm = newVm();
    await vm.up(STOPPED);
    const before = await virsh("dumpxml", vm.id);
    // libvirt counts the enabled vCPUs for itself.
    const extraXml =
      "<vcpus><vcpu id='0' enabled='yes'/><vcpu id='1' enabled='no' hotpluggable='yes'/></vcpus>";
    await assert.rejects(
      vm.up({ ...STOPPED, extraXml, vcpus: 2 }),
      /vcpus: libvirt did not take this value, and stored 1/,
    );
    assert.equal(await virsh("dumpxml", vm.id), before);
  });

  it("warns of an element of extraXml that it left out", async () => {
    const { warnings } = await newVm().up({
      ...STOPPED,
      extraXml: "<interface type='network'><source network='default'/><target dev='vnet77'/></interface>",
    });
    assert.match(warnings, /extraXml: libvirt left out <interface><target>/);
  });
});

describe("an emulated VM's processor", () => {
  const newVm = useDomains();
  const cpuOf = async ({ id }) => {
    const domain = await definedXml(id);
    return [attributeAt(domain, "cpu", "mode"), textAt(domain, "cpu/model")];
  };

  it("is the best that QEMU has, unless extraXml names a model", async () => {
    const vm = newVm();
    await vm.up(STOPPED);
    assert.deepEqual(await cpuOf(vm), ["maximum", undefined]);
    await vm.up({ ...STOPPED, extraXml: "<cpu><model>Nehalem</model></cpu>" });
    assert.deepEqual(await cpuOf(vm), ["custom", "Nehalem"]);
  });

  it("stays the basic model on a VM that has it", async () => {
    const vm = newVm();
    await vm.up({ ...STOPPED, type: undefined });
    const xml = await virsh("dumpxml", vm.id);
    await virsh("define", xmlFile(xml.replace(/<cpu mode='maximum'[^>]*>/, "")));
    assert.equal(await vm.refresh(), "same");
    await vm.up({ ...STOPPED, extraXml: "<title>old</title>" });
    assert.deepEqual(await cpuOf(vm), ["custom", "qemu64"]);
  });
});
