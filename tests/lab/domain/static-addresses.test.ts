import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { assertSettled, definedXml, disksIn, nicsIn, STOPPED, useDomains } from "../../support/domains";
import { unknown } from "../../support/subject";
import { virsh } from "../../support/virsh";

const nic = { network: "default", ip: "192.168.77.90/24", gateway: "192.168.77.1" };

async function driveOf({ id }) {
  return readFileSync(disksIn(await definedXml(id))[0].path, "latin1");
}

describe("a NIC's static address", () => {
  const newVm = useDomains();
  const args = { ...STOPPED, seed: "cloud-init", nics: [nic] };
  const changesSeed = { message: /^nics: changes the seed.*onSeedChange/ };
  let vm;
  before(() => (vm = newVm()).up(args));

  it("is on the seed's drive, for the generated MAC", async () => {
    assert.match(await driveOf(vm), new RegExp(`"${vm.outputs.macs[0]}".*"192.168.77.90"`));
    await assertSettled(vm, args);
  });

  it("is part of the seed, with its card, and the NIC's other settings are not", async () => {
    for (const more of [{ ip: "192.168.77.91/24" }, { dns: ["192.168.77.1"] }, { mac: "52:54:00:00:00:90" }])
      await assert.rejects(vm.preview({ ...args, nics: [{ ...nic, ...more }] }), changesSeed);
    await assert.rejects(vm.preview({ ...args, nics: [{ network: "default" }] }), changesSeed);

    const stepFor = async (nics) => (await vm.preview({ ...args, nics, onSeedChange: "replace" })).step;
    assert.equal(
      await stepFor([{ ...nic, model: "e1000", mac: vm.outputs.macs[0] }, { network: "default" }]),
      "update",
    );
    assert.equal(await stepFor([{ ...nic, network: unknown() }]), "update");
    assert.equal(await stepFor([{ ...nic, ip: unknown() }]), "replace");
  });

  it("is given up by the old VM before its replacement takes it", async () => {
    const replace = { ...args, onSeedChange: "replace", hostname: "new" };
    assert.equal((await vm.preview(replace)).deleteFirst, true);
    assert.equal(
      (await vm.preview({ ...replace, nics: [{ ...nic, ip: "192.168.77.91/24" }] })).deleteFirst,
      false,
    );
  });

  it("gets its card back after someone has removed it, with no new seed", async () => {
    const [{ macs }, drive] = [vm.outputs, await driveOf(vm)];
    await virsh("detach-interface", vm.id, "network", "--config");
    assert.equal(await vm.refresh(), "changed");
    assert.equal((await vm.up({ ...args, onSeedChange: "replace" })).step, "update");
    assert.deepEqual([nicsIn(await definedXml(vm.id))[0].mac, await driveOf(vm)], [macs[0], drive]);
  });

  it("is the VM's address with no agent to report it, as long as the seed has it", async () => {
    const next = { ...args, running: true, waitFor: "address", nics: [{ ...nic, ip: "192.168.77.91/24" }] };
    await vm.up({ ...next, onSeedChange: "reseed" });
    assert.match(await driveOf(vm), /"192.168.77.91"/);
    assert.deepEqual(vm.outputs.addresses, ["192.168.77.91"]);
    await vm.up({ ...next, nics: [nic], onSeedChange: "ignore" });
    assert.equal(vm.outputs.ipAddress, "192.168.77.91");
    await vm.destroy();
  });

  it("is the program's last one after a create that was interrupted", async () => {
    const other = newVm();
    await other.loseResult(args);
    await other.up({ ...args, nics: [{ ...nic, ip: "192.168.77.92/24" }] });
    assert.match(await driveOf(other), /"192.168.77.92"/);
  });

  it("is refused where it is wrong, or the program has a network configuration of its own", async () => {
    const withNic = (more) => ({ nics: [{ ...nic, ...more }] });
    const ignition = {
      ignition: { version: "3.4.0" },
      storage: { files: [{ path: "/etc/systemd/network/a.network" }] },
    };
    const cases: [object, RegExp][] = [
      [withNic({ ip: "192.168.77.90" }), /^nics\[0\].ip: must be an address and the length of its prefix/],
      [withNic({ ip: "192.168.77.90/33" }), /^nics\[0\].ip: must be an address and/],
      [withNic({ ip: "192.168.77.0/24" }), /^nics\[0\].ip: is not an address that a machine can have/],
      [withNic({ gateway: "192.168.78.1" }), /^nics\[0\].gateway: must be another address in the subnet/],
      [withNic({ gateway: "fe80::1" }), /^nics\[0\].gateway: must be another address/],
      [withNic({ ip: undefined }), /^nics\[0\].gateway: goes with a static address/],
      [withNic({ dns: ["ns.example.org"] }), /^nics\[0\].dns\[0\]: must be an IP address/],
      [{ nics: [nic, nic] }, /^nics\[1\].ip: is the same as that of nics\[0\]/],
      [{ cloudInit: { networkData: { links: [] } } }, /^nics\[0\].ip: .*so does cloudInit.networkData/],
      [
        { cloudInit: { datasource: "nocloud", networkConfig: "version: 2" } },
        /so does cloudInit.networkConfig/,
      ],
      [{ files: [{ path: "/etc/netplan/a.yaml", content: "" }] }, /so does files\[0\]/],
      [{ seed: "ignition", ignition }, /so does a file in ignition/],
      [{ seed: false }, /^nics\[0\].ip: cannot reach the guest, because seed is false/],
    ];
    for (const [more, message] of cases)
      await assert.rejects(newVm().preview({ ...args, ...more }), { message });
  });
});
