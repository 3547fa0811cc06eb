/** The devices that need what the lab's own kernel and libvirt lack. The VM has no guest. */
import assert from "node:assert/strict";
import { attributeAt, findAll, parseXml } from "../../provider/libvirt/xml";
import { assertSettled, IDLE, useDomains } from "../support/domains";
import { asRoot, uri, useStockHost, virsh } from "./stock-host";

describe("a running VM's devices on the stock host", () => {
  useStockHost();
  const vm = useDomains()();
  const live = async () => parseXml(await virsh("dumpxml", vm.id));
  const base = { ...IDLE, uri, tpm: true, sharedFolders: [{ path: "/srv", tag: "srv", readonly: true }] };
  let firstRun: string, tap: string;

  async function changeLive(nic, more = {}) {
    const args = { ...base, ...more, nics: [{ bridge: "br-vlan", ...nic }] };
    await vm.up(args);
    assert.equal(await virsh("domid", vm.id), firstRun);
    assert.equal(await vm.refresh(), "same");
  }
  const limits = () => asRoot(`tc class show dev ${tap}; tc filter show dev ${tap} ingress`);
  const vlans = async () => JSON.parse(await asRoot(`bridge -json vlan show dev ${tap}`))[0].vlans;

  before(() => asRoot("ip link add br-vlan up type bridge vlan_filtering 1"));
  after(() => asRoot("ip link delete br-vlan"));

  it("start with a VLAN, limits on traffic, a read-only folder and a TPM", async () => {
    const bandwidth = { inbound: { averageKBps: 1000 }, outbound: { averageKBps: 250 } };
    const args = { ...base, nics: [{ bridge: "br-vlan", vlan: 42, bandwidth }] };
    await vm.up(args);
    firstRun = await virsh("domid", vm.id);
    tap = attributeAt(await live(), "devices/interface/target", "dev")!;
    assert.match(await limits(), /htb.* rate 8Mbit[^]*police.* rate 2Mbit/);
    assert.deepEqual(await vlans(), [{ vlan: 42, flags: ["PVID", "Egress Untagged"] }]);
    assert.equal(findAll(await live(), "devices/tpm").length, 1);
    assert.match(await asRoot("pgrep --list-full virtiofsd"), /--readonly/);
    await assertSettled(vm, args);
  });

  it("take other VLANs and limits", async () => {
    await changeLive({
      vlan: { trunk: [10, 20] },
      bandwidth: { inbound: { averageKBps: 500, peakKBps: 2000 } },
    });
    assert.deepEqual(await vlans(), [{ vlan: 10 }, { vlan: 20 }]);
    assert.match(await limits(), /rate 4Mbit ceil 16Mbit/);
    assert.doesNotMatch(await limits(), /police/);
  });

  it("lose both", async () => {
    await changeLive({});
    assert.deepEqual(
      (await vlans()).map(({ vlan }) => vlan),
      [1],
    );
    assert.equal(await limits(), "");
  });

  it("gain another folder", async () => {
    await changeLive({}, { sharedFolders: [...base.sharedFolders, { path: "/opt", tag: "opt" }] });
    assert.equal(findAll(await live(), "devices/filesystem").length, 2);
  });
});
