import assert from "node:assert/strict";
import { Host } from "../../../provider/libvirt/host";
import { LibvirtNetwork } from "../../../sdk";
import { Subject } from "../../support/subject";
import { virsh, xmlFile } from "../../support/virsh";
import { newSubnet } from "./networks";

describe("a change that a network does not have afterwards", () => {
  const { call } = Host.prototype;
  let network: Subject;
  beforeEach(() => (network = new Subject(LibvirtNetwork)));
  afterEach(async () => {
    Host.prototype.call = call;
    await network.destroy();
  });

  it("fails the update, and is made by the next", async () => {
    const subnet = newSubnet();
    const args = { mode: "isolated", cidr: `${subnet}.0/24` };
    const withLease = { ...args, leases: [{ mac: "52:54:00:00:00:0a", ip: `${subnet}.10` }] };
    await network.up(args);
    const before = xmlFile(await virsh("net-dumpxml", "--inactive", network.id));
    // Someone puts the old definition back as soon as ours is stored.
    Host.prototype.call = async function (procedure, values) {
      const result = await call.call(this, procedure, values);
      if (procedure.name === "network.define") await virsh("net-define", before);
      return result;
    } as typeof call;
    await assert.rejects(network.up(withLease), /leases: libvirt did not take this value, and has \[\]/);
    Host.prototype.call = call;
    await network.up(withLease);
    assert.match(await virsh("net-dumpxml", "--inactive", network.id), /52:54:00:00:00:0a/);
  });

  it("is refused in the preview where it is DHCP on an imported network with no IPv4 subnet", async () => {
    await virsh("net-define", xmlFile(`<network><name>${network.name}</name></network>`));
    await network.up({ mode: "isolated" }, { import: network.name });
    await assert.rejects(network.preview({ mode: "isolated", dhcp: true }), /dhcp: needs an IPv4 subnet/);
  });
});
