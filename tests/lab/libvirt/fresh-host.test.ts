import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { LibvirtDomain, LibvirtVolume } from "../../../sdk";
import { IDLE, STOPPED } from "../../support/domains";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { xmlFile } from "../../support/virsh";

const IMAGES = "/var/lib/libvirt/images";

describe("a host as it is installed, with no pool and a stopped network", () => {
  const own = usePrivateHost();
  const running = async (kind: string) => (await own().virsh(`${kind}-list --name`)).split(/\s+/);
  const network = (name: string, rest = "") =>
    own().virsh("net-define", xmlFile(`<network><name>${name}</name>${rest}</network>`));
  const removePool = (name: string) => own().virsh(`pool-destroy ${name}; pool-undefine ${name}`);

  it("gets the pool default and a started network from VMs made at once, and keeps them", async () => {
    await network("default");
    const args = {
      ...IDLE,
      uri: own().uri,
      seed: "cloud-init",
      disks: [{ sizeGiB: 0.01 }],
      nics: [{ network: "default" }],
    };
    const vms = [new Subject(LibvirtDomain), new Subject(LibvirtDomain)];
    const { warnings } = await vms[0].preview(args);
    assert.match(warnings, /no pool "default". It will be made in \/var\/lib\/libvirt\/images/);
    assert.match(warnings, /network "default" is stopped, and will be started.*net-autostart default/);
    assert.equal(await own().virsh("pool-list --all; net-list"), "");

    try {
      await Promise.all(vms.map((vm) => vm.up(args)));
      assert.equal(await own().virsh("domstate", vms[0].id), "running");
      assert.equal(await vms[0].refresh(), "same");

      await own().virsh(`destroy ${vms[0].id}; net-destroy default`);
      await vms[0].refresh();
      assert.match((await vms[0].preview(args)).warnings, /network "default" is stopped/);
      await vms[0].up(args);
      assert.equal(await own().virsh("domstate", vms[0].id), "running");
    } finally {
      for (const vm of vms) await vm.destroy();
    }
    assert.deepEqual([await running("pool"), await running("net")], [["default"], ["default"]]);
    assert.match(await own().virsh("pool-info default"), /Persistent: +yes\nAutostart: +yes/);
    assert.equal(await own().virsh("vol-list default"), "");
    await removePool("default");
  });

  it("gets the pool default from a volume", async () => {
    const volume = new Subject(LibvirtVolume);
    assert.match((await volume.preview({ uri: own().uri, sizeGiB: 1 })).warnings, /no pool "default"/);
    await volume.up({ uri: own().uri, sizeGiB: 1 });
    assert.ok(existsSync(own().asDaemonSees(`${IMAGES}/${volume.outputs.name}`)));
    await volume.destroy();
    await removePool("default");
  });

  it("uses another pool that has the folder of default", async () => {
    await own().virsh(`pool-define-as images dir --target ${IMAGES}; pool-build images`);
    const [volume, args] = [new Subject(LibvirtVolume), { uri: own().uri, sizeGiB: 1 }];
    assert.match((await volume.preview(args)).warnings, /pool "images" is stopped, and will be started/);
    await volume.up(args);
    assert.deepEqual(await running("pool"), ["images"]);
    assert.equal(await volume.refresh(), "same");
    assert.equal((await volume.preview(args)).step, "same");
    await volume.destroy();
  });

  it("starts the stopped pools of a VM's image and of its volume, and no network for a VM that is off", async () => {
    await network("spare");
    for (const pool of ["a", "b"]) {
      await own().virsh(
        `pool-define-as ${pool} dir --target ${scratchFolder()}; pool-start ${pool}; ` +
          `vol-create-as ${pool} v 1M; pool-destroy ${pool}`,
      );
    }
    const disks = [{ image: "volume:a/v" }, { volume: "b/v" }];
    const args = { ...STOPPED, uri: own().uri, disks, nics: [{ network: "spare" }] };
    const vm = new Subject(LibvirtDomain);
    const { warnings } = await vm.preview(args);
    for (const pool of ["a", "b"]) assert.match(warnings, new RegExp(`pool "${pool}" is stopped`));
    assert.doesNotMatch(warnings, /network/);
    assert.ok(!(await running("pool")).includes("a"));
    await vm.up(args);
    assert.match(await own().virsh("domblklist", vm.id), /vdb .*\/v$/);
    assert.ok(!(await running("net")).includes("spare"));
    await vm.destroy();
  });

  it("says why a network cannot be started", async () => {
    await network("broken", '<bridge name="lo"/>');
    const vm = new Subject(LibvirtDomain);
    await assert.rejects(
      vm.up({ ...IDLE, uri: own().uri, nics: [{ network: "broken" }] }),
      /nics: the network "broken" is stopped, and cannot be started: .*lo/,
    );
    await vm.destroy();
  });
});
