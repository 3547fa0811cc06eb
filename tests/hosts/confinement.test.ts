/** QEMU may open only what libvirt has put in the VM's AppArmor profile. These VMs have no guest. */
import assert from "node:assert/strict";
import { LibvirtDomainSnapshot, LibvirtNetwork, LibvirtPool } from "../../sdk";
import { assertSettled, IDLE, useDomains } from "../support/domains";
import { labSetting } from "../support/scratch";
import { Subject } from "../support/subject";
import { asRoot, uri, useStockHost, virsh } from "./stock-host";

describe("a confined VM on the stock host, with files outside libvirt's own folders", () => {
  useStockHost();
  const [folder, nfs] = [new Subject(LibvirtPool), new Subject(LibvirtPool)];
  const [network, snapshot] = [new Subject(LibvirtNetwork), new Subject(LibvirtDomainSnapshot)];
  after(async () => {
    for (const subject of [snapshot, vm, network, nfs, folder]) await subject.destroy();
    // Left running without the server, nfsdcld logs errors as fast as it can.
    await asRoot(
      "systemctl stop nfsdcld nfs-server rpcbind.socket rpcbind; rm -r /srv/export /srv/console.log",
    );
  });
  const vm = useDomains()();
  let args;

  before(() =>
    asRoot(`
      mkdir /srv/export
      systemctl start nfs-server
      exportfs -o rw,no_root_squash,fsid=1 127.0.0.1:/srv/export`),
  );

  it("gets a pool in a folder, a pool on NFS and a network", async () => {
    for (const [subject, given] of [
      [folder, { path: "/srv/vms" }],
      [nfs, { type: "netfs", source: { host: "127.0.0.1", dir: "/srv/export" } }],
      [network, { cidr: "10.20.0.0/24", dnsDomain: "lab.test" }],
    ] as const) {
      await subject.up({ uri, ...given });
      await assertSettled(subject, { uri, ...given });
    }
    assert.match(await asRoot(`findmnt --noheadings ${nfs.outputs.path}`), /127\.0\.0\.1:\/srv\/export nfs/);
  });

  it("starts with an overlay in each pool, an Ignition config and a console log", async () => {
    const image = labSetting("LAB_TINY_IMAGE");
    args = {
      ...IDLE,
      uri,
      seed: undefined,
      ignition: { ignition: { version: "3.4.0" } },
      pool: folder.outputs.name,
      disks: [
        { name: "local", image },
        { name: "remote", image, pool: nfs.outputs.name },
      ],
      // So that no guest boots.
      bootOrder: ["cdrom"],
      nics: [{ network: network.outputs.name }],
      console: { logPath: "/srv/console.log" },
    };
    await vm.up(args);
    assert.equal(await virsh("domstate", vm.id), "running");
    assert.match(await asRoot("ls /srv/export"), /pulumi-base-[^]*-remote\.qcow2/);
    await assertSettled(vm, args);
  });

  it("goes back to a snapshot", async () => {
    await snapshot.up({ uri, domain: vm.id });
    args = { ...args, restoreSnapshotId: snapshot.id };
    await vm.up(args);
    assert.equal(await virsh("domstate", "--reason", vm.id), "running (from snapshot)");
    await assertSettled(vm, args);
  });

  it("says what to do where QEMU's account, which now owns the image, may not delete it", async () => {
    await snapshot.destroy();
    await assert.rejects(vm.destroy(), /pulumi-base-.*Let QEMU's account write to the exported folder/);
    await asRoot("chown libvirt-qemu /srv/export");
  });

  it("leaves the export unmounted and empty, and the folder gone", async () => {
    for (const subject of [snapshot, vm, nfs, folder]) await subject.destroy();
    assert.equal(await asRoot("find /srv -mindepth 1 | sort"), "/srv/console.log\n/srv/export");
    assert.equal(await asRoot("findmnt --types nfs,nfs4 || true"), "");
  });
});
