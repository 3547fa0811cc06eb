import assert from "node:assert/strict";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LibvirtDomain } from "../../../sdk";
import { run } from "../../support/child-process";
import { CliStack } from "../../support/cli";
import { adoptHost, assertImportsCleanly } from "../../support/command-line";
import { STOPPED } from "../../support/domains";
import { usePrivateHost } from "../../support/private-host";
import { Subject } from "../../support/subject";
import { xmlFile } from "../../support/virsh";
import { assertNoTrace } from "../../support/wire";

const ODD_NAME = '1"b"`c`${d}\\é*::';
const PASSWORD = "hu5hhu5h";

describe("adopt, on a host that virt-install filled", () => {
  // This comes first, since the host has to outlast it.
  after(async () => {
    for (const name of started) await host().virsh("destroy", name);
    await host().virsh("net-destroy", "lan");
    rmSync(folder, { recursive: true });
  });

  const host = usePrivateHost();
  const folder = mkdtempSync(join(tmpdir(), "pool-"));
  const started = ["plain", "paused"];
  const disk = (name: string, options = "") => `--disk=${folder}/${name},size=0.01${options}`;
  const SHAPES = {
    plain: [disk("plain.qcow2"), "--network=network=lan", "--graphics=none", "--autostart"],
    paused: ["--disk=none", "--network=none", "--graphics=none"],
    efi: [disk("efi.qcow2"), "--boot=uefi", "--vcpus=2,maxvcpus=4", "--cpuset=0", "--network=none"],
    legacy: [
      "--machine=pc",
      disk("legacy.img", ",format=raw,bus=ide"),
      `--disk=${folder}/install.iso,device=cdrom`,
      "--disk=device=cdrom",
      "--network=bridge=br0,model=e1000",
      "--memory=memory=128,currentMemory=64",
      "--rng=none",
    ],
    desktop: [
      disk("desktop.qcow2", ",bus=sata"),
      disk("data.qcow2", ",bus=scsi"),
      `--disk=${folder}/overlay.qcow2`,
      `--graphics=vnc,listen=127.0.0.2,port=5999,password=${PASSWORD}`,
      "--network=network=lan",
      "--network=network=lan,model=rtl8139",
      "--network=user",
      "--sound=ich9",
      "--watchdog=i6300esb",
      "--metadata=description=kept",
    ],
    devices: [
      "--disk=none",
      "--network=type=direct,source=lo,source.mode=bridge",
      "--network=bridge=ovs0,virtualport.type=openvswitch",
      `--filesystem=${folder},share`,
      "--boot=network,hd",
      "--tpm=emulator",
      "--cpu=qemu64,cell0.cpus=0,cell0.memory=65536",
      "--serial=pty,log.file=/var/log/libvirt/devices.log",
      "--rng=/dev/random,rate.bytes=100,rate.period=2000",
    ],
    [ODD_NAME]: ["--disk=none", "--network=none"],
  };
  let stack: CliStack, report, program: string, ours: Subject;

  async function everything() {
    const virsh = (...words: string[]) => host().virsh(...words);
    const uuids = async (command: string) => (await virsh(command, "--all", "--uuid")).split("\n").sort();
    return Promise.all([
      virsh("list", "--all"),
      virsh("list", "--all", "--autostart"),
      virsh("net-list", "--all"),
      virsh("pool-list", "--all"),
      run("ls", "-l", "--full-time", "--ignore=plain.qcow2", folder).then((text) =>
        text.split("\n").slice(1),
      ),
      ...(await uuids("list")).map((id) => virsh("dumpxml", "--inactive", "--security-info", id.trim())),
      ...(await uuids("net-list")).map((id) => virsh("net-dumpxml", "--inactive", id.trim())),
    ]);
  }

  before(async () => {
    const { uri } = host();
    chmodSync(folder, 0o711);
    await run("qemu-img", "create", "-f", "qcow2", join(folder, "base.qcow2"), "3G");
    await run(
      "qemu-img",
      "create",
      "-f",
      "qcow2",
      "-F",
      "qcow2",
      "-b",
      "base.qcow2",
      join(folder, "overlay.qcow2"),
    );
    await run("xorriso", "-as", "mkisofs", "-o", join(folder, "install.iso"), __filename);
    writeFileSync(join(folder, "odd size.img"), Buffer.alloc(1_234_944));
    await host().virsh("pool-define-as", "images", "dir", "--target", folder);
    await host().virsh("pool-start", "images");
    const lan = `<ip address="10.9.0.1" prefix="24"><dhcp><range start="10.9.0.50" end="10.9.0.99"/>
      <host mac="52:54:00:00:00:09" name="nine" ip="10.9.0.9"/></dhcp></ip><domain name="lan.test"/>`;
    await host().virsh("net-define", xmlFile(`<network><name>lan</name>${lan}</network>`));
    await host().virsh("net-define", xmlFile(`<network><name>stopped</name></network>`));
    await host().virsh("net-start", "lan");

    for (const [name, shape] of Object.entries(SHAPES)) {
      const usual = [`--connect=${uri}`, `--name=${name}`, "--memory=64", "--osinfo=debian11", "--import"];
      const how = started.includes(name) ? "--noautoconsole" : "--noreboot";
      await run("virt-install", ...usual, "--check=all=off", "--noautoconsole", how, ...shape);
    }
    await host().virsh("suspend", "paused");
    ours = new Subject(LibvirtDomain);
    await ours.up({ ...STOPPED, uri, pool: "images", disks: [{ sizeGiB: 0.01 }] });

    ({ stack, report, program } = await adoptHost(uri));
  });

  const adopted = (kind: string) => report.adopted.filter((one) => one.kind === kind);

  it("takes each VM, and counts the one that is ours with its disk", () => {
    assert.deepEqual(
      adopted("vm")
        .map(({ name }) => name)
        .sort(),
      Object.keys(SHAPES).sort(),
    );
    assert.equal(report.leftOut.marked, 2);
  });

  it("lists what it cannot express", () => {
    assert.deepEqual(report.unmanaged.map(({ name }) => name).sort(), ["install.iso", "stopped"]);
    const partsOf = (name: string) =>
      adopted("vm")
        .find((one) => one.name === name)
        .unmanaged.join();
    assert.match(partsOf("desktop"), /<description>.*the interface 52:54.*<sound>.*<watchdog>/);
    assert.match(partsOf("legacy"), /the cdrom hd/);
    assert.match(partsOf("paused"), /paused/);
  });

  it("refers to other resources, and leaves defaults out", () => {
    assert.match(program, /volume: plainVolume\.path/);
    assert.match(program, /bootOrder: \["network", "hd"\],\s+sharedFolders: \[.*"9p".*\],\s+tpm: true/);
    assert.match(program, /network: lanNetwork\.name/);
    assert.match(program, /pool: imagesPool\.name/);
    assert.doesNotMatch(program, /vcpus: 1\b|autostart: true|"virtio"|firmware: "bios"|arch:|q35/);
  });

  it("keeps the password out of the program and the report", () => {
    assert.match(program, /password: config\.requireSecret\("desktopVncPassword"\)/);
    assertNoTrace(PASSWORD, program + JSON.stringify(report));
  });

  it("writes a program whose import changes nothing, and that then shows nothing", async () => {
    await assertImportsCleanly(stack, program, everything);
    assert.equal(Object.keys(await stack.resources()).length, report.adopted.length);
    assertNoTrace(PASSWORD, stack.transcript + (await stack.exported()));
  });
});
