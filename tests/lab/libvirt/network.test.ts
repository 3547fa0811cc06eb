import assert from "node:assert/strict";
import { randomBytes, randomInt } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LibvirtNetwork } from "../../../sdk";
import { run } from "../../support/child-process";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject, unknown } from "../../support/subject";
import { bareVm, virsh, xmlFile } from "../../support/virsh";
import { idsNamed, newSubnet } from "./networks";

const liveXml = (id: string) => virsh("net-dumpxml", id);
const definedXml = (id: string) => virsh("net-dumpxml", "--inactive", id);
const dnsmasqFile = (name: string) =>
  readFileSync(join(labSetting("LAB_STATE"), "libvirt/lib/dnsmasq", name), "utf8");
const [MAC_A, MAC_B, MAC_C] = ["52:54:00:00:00:0a", "52:54:00:00:00:0b", "52:54:00:00:00:0c"];

describe("LibvirtNetwork", () => {
  const subjects: Subject[] = [];
  const newNetwork = () => subjects[subjects.push(new Subject(LibvirtNetwork)) - 1];
  after(() => Promise.all(subjects.map((subject) => subject.destroy())));

  describe("with a running VM on it", () => {
    const subnet = newSubnet();
    const vm = uniqueName("vm");
    const first = {
      cidr: `${subnet}.0/24`,
      dnsDomain: "lab.test",
      leases: [{ mac: MAC_A, ip: `${subnet}.10`, hostname: "a" }],
    };
    const second = {
      ...first,
      dhcp: { start: `${subnet}.100`, end: `${subnet}.110` },
      leases: [
        { mac: MAC_B, ip: `${subnet}.10`, hostname: "a" },
        { mac: MAC_A.toUpperCase(), ip: `${subnet}.11` },
      ],
    };
    let network: Subject;
    let removeVm;
    const plugged = () => run("ip", "-brief", "link", "show", "master", network.outputs.bridge);

    before(async () => {
      await (network = newNetwork()).up(first);
      removeVm = await bareVm(
        vm,
        `<interface type="network"><source network="${network.outputs.name}"/></interface>`,
        "started",
      );
    });
    after(() => removeVm?.());

    it("is a NAT network that serves its whole subnet, its leases and its domain", async () => {
      const { name, bridge, gateway } = network.outputs;
      assert.equal(gateway, `${subnet}.1`);
      assert.ok((await run("ip", "-brief", "address", "show", bridge)).includes(`${gateway}/24`));
      assert.match(
        await run("iptables", "-w", "-t", "nat", "-S"),
        new RegExp(`-s ${subnet}.0/24 .*MASQUERADE`),
      );
      assert.match(
        dnsmasqFile(`${name}.conf`),
        new RegExp(`domain=lab.test[^]*dhcp-range=${subnet}.2,${subnet}.254`),
      );
      assert.equal(dnsmasqFile(`${name}.hostsfile`).trim(), `${MAC_A},${subnet}.10,a`);
      await run("virt-xml-validate", xmlFile(await definedXml(network.id)), "network");
    });

    it("changes leases and the range live, and leaves someone else's lease alone", async () => {
      const before = await plugged();
      assert.match(before, /^vnet/m);
      await virsh(
        "net-update",
        network.id,
        "add",
        "ip-dhcp-host",
        `<host mac="${MAC_C}" ip="${subnet}.12"/>`,
        "--live",
        "--config",
      );
      assert.equal(await network.refresh(), "same");
      assert.equal((await network.up(second)).step, "update");
      const { name } = network.outputs;
      const served = [`${MAC_A},${subnet}.11`, `${MAC_B},${subnet}.10,a`, `${MAC_C},${subnet}.12`];
      assert.deepEqual(dnsmasqFile(`${name}.hostsfile`).trim().split("\n").sort(), served);
      assert.ok(dnsmasqFile(`${name}.conf`).includes(`dhcp-range=${subnet}.100,${subnet}.110`));
      assert.equal((await definedXml(network.id)).match(/<host /g)?.length, 3);
      assert.equal(await plugged(), before);
      assert.equal(await network.refresh(), "same");
      assert.equal((await network.preview({ ...second, leases: second.leases.toReversed() })).step, "same");
    });

    for (const where of ["--live", "--config"]) {
      it(`repairs a lease that was deleted with ${where}`, async () => {
        await virsh("net-update", network.id, "delete", "ip-dhcp-host", `<host mac="${MAC_B}"/>`, where);
        assert.equal(await network.refresh(), "changed");
        await network.up(second);
        for (const xml of [await liveXml(network.id), await definedXml(network.id)])
          assert.ok(xml.includes(MAC_B));
      });
    }

    it("keeps its definition when libvirt refuses a lease, and is repaired by the next up", async () => {
      const before = await definedXml(network.id);
      const clashing = { ...second, leases: [{ mac: "52:54:00:00:00:0d", ip: `${subnet}.12` }] };
      await assert.rejects(network.up(clashing), /existing dhcp host entry/);
      assert.equal(await definedXml(network.id), before);
      await network.up(second);
      assert.equal((await liveXml(network.id)).match(/<host /g)?.length, 3);
    });

    it("refuses whatever would cut the VM off", async () => {
      await assert.rejects(
        network.preview({ ...second, dnsDomain: "new.test" }),
        /dnsDomain: .*cut off the running VMs/,
      );
      await assert.rejects(network.preview({ ...second, mode: "routed" }), /Replacing it would cut off/);
      await assert.rejects(network.destroy(), /Deleting it would cut off/);
      assert.match(await plugged(), /^vnet/m);
    });

    it("takes a new domain, and drops its leases and range, once the VM has stopped", async () => {
      await removeVm();
      removeVm = undefined;
      const { id } = network;
      await network.up({ cidr: first.cidr, dnsDomain: "new.test", dhcp: false });
      assert.equal(network.id, id);
      assert.match(dnsmasqFile(`${network.outputs.name}.conf`), /^domain=new.test$/m);
      assert.deepEqual((await liveXml(id)).match(/<(host|range) \w+='[^']*/g), [`<host mac='${MAC_C}`]);
      assert.equal(await network.refresh(), "same");
    });

    it("is started again after someone stops it", async () => {
      await virsh("net-destroy", network.id);
      assert.equal(await network.refresh(), "changed");
      assert.match(
        (await network.up({ cidr: first.cidr, dnsDomain: "new.test", dhcp: false })).warnings,
        /it is stopped/,
      );
      assert.match(await virsh("net-info", network.id), /Active: +yes/);
    });
  });

  it("is routed under an odd name on a bridge of its own, and gives up its subnet before it is replaced", async () => {
    const network = newNetwork();
    const args = {
      name: `${network.name} <&amp;> "é'`,
      cidr: `${newSubnet()}.0/29`,
      bridge: uniqueName("br"),
      dhcp: false,
    };
    await network.up({ ...args, mode: "routed" });
    assert.equal(await virsh("net-name", network.id), args.name);
    assert.match(
      await liveXml(network.id),
      new RegExp(`<forward mode='route'/>\\s*<bridge name='${args.bridge}'`),
    );
    await network.up({ ...args, mode: "routed", dhcp: true });
    assert.match(dnsmasqFile(`${args.name}.conf`), /dhcp-range=[\d.]+\.2,[\d.]+\.6,/);
    await assert.rejects(
      newNetwork().up({ mode: "isolated", bridge: args.bridge }),
      /The bridge .* is taken/,
    );
    assert.equal((await network.up({ cidr: args.cidr, mode: "isolated" })).deleteFirst, true);
    assert.doesNotMatch(await liveXml(network.id), /<forward/);
  });

  it("shows no drift in a name that is only spaces", async () => {
    const [network, name] = [newNetwork(), " ".repeat(randomInt(1, 200))];
    await network.up({ name, mode: "isolated" });
    assert.equal(await network.refresh(), "same");
  });

  it("plugs VMs into a bridge that the host has, and leaves that bridge when it goes", async () => {
    const [network, bridge] = [newNetwork(), `br${randomBytes(4).toString("hex")}`];
    await run("ip", "link", "add", bridge, "type", "bridge");
    try {
      await network.up({ mode: "bridged", bridge });
      assert.equal(await network.refresh(), "same");
      const nic = `<interface type="network"><source network="${network.outputs.name}"/></interface>`;
      const removeVm = await bareVm(uniqueName("vm"), nic, "started");
      const ports = await run("ip", "-brief", "link", "show", "master", bridge).finally(removeVm);
      assert.match(ports, /^vnet/);
      await network.destroy();
    } finally {
      await run("ip", "link", "delete", bridge);
    }
  });

  it("warns of a subnet that another network has, and makes nothing", async () => {
    const network = newNetwork();
    assert.match((await network.preview({ cidr: "192.168.77.0/24" })).warnings, /"default" has this subnet/);
    await assert.rejects(
      network.up({ cidr: "192.168.77.0/24" }),
      /The subnet 192.168.77.0\/24 is taken by default/,
    );
    assert.deepEqual(await idsNamed(network.name), []);
  });

  it("refuses a lease on the host's own address, and previews leases that are not known yet", async () => {
    const withLease = (ip) => ({ cidr: "10.9.0.0/24", leases: [{ mac: MAC_A, ip }] });
    await assert.rejects(newNetwork().preview(withLease("10.9.0.1")), /leases\[0\].ip: is the host's own/);
    assert.equal((await newNetwork().preview(withLease(unknown()))).step, "create");
  });

  it("imports a hand-made network, and changes a lease without losing what it does not cover", async () => {
    const [network, subnet] = [newNetwork(), newSubnet()];
    await virsh(
      "net-define",
      xmlFile(`<network><name>${network.name}</name><mtu size="1400"/>
      <dns><host ip="${subnet}.9"><hostname>by-hand</hostname></host></dns>
      <ip address="${subnet}.254" netmask="255.255.255.0"><dhcp><range start="${subnet}.50" end="${subnet}.60"/></dhcp></ip></network>`),
    );
    await virsh("net-start", network.name);
    const args = { mode: "isolated", cidr: `${subnet}.0/24` };
    await network.up(args, { import: network.name });
    assert.equal(network.outputs.gateway, `${subnet}.254`);
    await network.up({ ...args, leases: [{ mac: MAC_A, ip: `${subnet}.1` }] });
    for (const xml of [await liveXml(network.id), await definedXml(network.id)]) {
      assert.match(xml, new RegExp(`size='1400'[^]*by-hand[^]*start='${subnet}.50'[^]*${MAC_A}`));
    }
    assert.match(await virsh("net-info", network.id), /Autostart: +no/);
  });
});
