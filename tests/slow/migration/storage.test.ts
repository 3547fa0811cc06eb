/** Everything that holds a VM's data, in a move. */
import assert from "node:assert/strict";
import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { run } from "../../support/child-process";
import { assertSettled } from "../../support/domains";
import { localFile, rawImage } from "../../support/images";
import { type Side, useTwoHosts } from "../../support/migration";
import { usePrivateHost } from "../../support/private-host";
import { imageInfo, virshAt, xmlFile } from "../../support/virsh";

const MIB = 2 ** 20;

/** Where a host of the lab keeps what it sees under /var/lib/libvirt. */
const libFile = ({ uri }: Side, path: string) =>
  join(new URL(uri).searchParams.get("socket")!, "../../../lib", path);

describe("the data of a VM that moves", () => {
  const twoHosts = useTwoHosts();
  const privateHost = usePrivateHost();

  for (const running of [false, true]) {
    const state = running ? "running" : "shut off";

    it(`arrives in each kind of disk, in another pool and with other changes, while it is ${state}`, async () => {
      const hosts = await twoHosts();
      const { a, b } = hosts;
      copyFileSync(hosts.image, join(a.folder, "golden.raw"));
      const iso = localFile("", "tools.iso");
      await run("xorriso", "-as", "mkisofs", "-quiet", "-o", iso, hosts.image);
      const disks = [
        { image: `volume:${hosts.pool}/golden.raw` },
        { name: "sparse", image: localFile(rawImage(MIB)), format: "raw", sizeGiB: 1 },
        { name: "full", image: hosts.image, clone: "full" },
        { name: "disc", image: iso },
      ];
      const more = { running, disks, seed: undefined, ignition: { ignition: { version: "3.3.0" } } };
      const vm = await hosts.newVm(hosts.on(a, more));

      const moved = hosts.on(b, { ...more, pool: b.folder, autostart: true });
      assert.equal((await vm.up(moved)).step, "update");
      await hosts.assertOnlyOn(b, vm.id, state);
      await hosts.assertHasData(b, vm.id);
      const [system, sparse, full, disc] = vm.outputs.diskPaths;
      for (const [path, image] of [
        [sparse, disks[1].image],
        [full, hosts.image],
        [disc, iso],
      ])
        await run("qemu-img", "compare", "--force-share", path, image);
      assert.ok(statSync(sparse).blocks * 512 < 16 * MIB, "the raw disk is no longer sparse");
      assert.ok((await imageInfo(system))["backing-filename"].startsWith(b.folder));
      assert.deepEqual(a.files(), ["golden.raw"]);
      assert.ok(!(await b.virsh("dumpxml", "--inactive", vm.id)).includes(a.folder));
      assert.match(await b.virsh("dominfo", vm.id), /Autostart: +enable/);
      await assertSettled(vm, moved);
      if (!running) await vm.up({ ...moved, running: true });
      await vm.destroy();
      assert.deepEqual(b.files(), []);
    });

    it(`includes its NVRAM and its TPM's state, while it is ${state}`, async () => {
      const hosts = await twoHosts();
      const { a, b } = hosts;
      const more = { firmware: "efi", tpm: true, memoryMiB: 128, running: true };
      const vm = await hosts.newVm(hosts.on(a, more));
      await vm.up(hosts.on(a, { ...more, running: false }));
      const [nvram, tpm] = [`qemu/nvram/${vm.outputs.name}_VARS.fd`, `swtpm/${vm.id}/tpm2/tpm2-00.permall`];
      // The firmware leaves the end of its store alone.
      const marked = readFileSync(libFile(a, nvram));
      marked.write("kept", marked.length - 4);
      writeFileSync(libFile(a, nvram), marked);
      // A TPM's first kilobyte has the seeds that its keys are made from.
      const seeds = readFileSync(libFile(a, tpm)).subarray(100, 900);
      if (running) await vm.up(hosts.on(a, more));

      await vm.up(hosts.on(b, { ...more, running }));
      await hosts.assertOnlyOn(b, vm.id, state);
      await vm.up(hosts.on(b, more));
      assert.equal(readFileSync(libFile(b, nvram)).subarray(-4).toString(), "kept");
      assert.deepEqual(readFileSync(libFile(b, tpm)).subarray(100, 900), seeds);
      assert.deepEqual(
        [nvram, tpm].filter((path) => existsSync(libFile(a, path))),
        [],
      );
      for (const side of [a, b])
        assert.doesNotMatch(await side.virsh("pool-list", "--all"), /pulumi-migration/);
      await vm.destroy();
      assert.deepEqual(
        [nvram, tpm].filter((path) => existsSync(libFile(b, path))),
        [],
      );
    });
  }

  it("is copied where the hosts have the same path and not the same storage, and refused where it would not fit", async () => {
    const hosts = await twoHosts();
    const host = privateHost();
    const pool = await host.smallFolder("4M");
    const there = host.asDaemonSees(pool);
    await host.virsh("pool-create-as", "small", "dir", "--target", pool);
    const small = { image: localFile(rawImage(MIB)), clone: "full", format: "raw" };
    const large = { ...small, image: localFile(rawImage(8 * MIB)) };
    const on = (side, disk) => hosts.on(side, { pool, seed: false, disks: [disk] });
    const name = basename(join(pool, ".."));
    await hosts.a.virsh("pool-create-as", name, "dir", "--target", pool);
    const [vm, big] = [hosts.subject(), hosts.subject()];
    try {
      await big.up(on(hosts.a, large));
      await assert.rejects(
        big.preview(on(host, large)),
        /volumes take 8\.0 MiB, and the pool "small" .* has 4\.0 MiB free/,
      );
      await big.destroy();

      await vm.up(on(hosts.a, small));
      const [path] = vm.outputs.diskPaths;
      writeFileSync(join(there, basename(path)), "out of date");
      await assert.rejects(vm.up(on(host, small)), /has a volume .* of its own.*\nThe VM stays in/s);
      assert.deepEqual(readdirSync(there), [basename(path)]);
      assert.equal(readFileSync(join(there, basename(path)), "utf8"), "out of date");
      assert.equal(await host.virsh("list", "--all", "--uuid"), "");

      await host.virsh("vol-delete", path);
      await vm.up(on(host, small));
      assert.deepEqual([vm.outputs.diskPaths, readdirSync(pool)], [[path], []]);
      assert.ok(readFileSync(join(there, basename(path))).equals(readFileSync(small.image)));
      await vm.destroy();
    } finally {
      await hosts.a.virsh("pool-destroy", name);
    }
  });

  it("stays in an attached volume that the hosts share, and keeps the VM back in one that they do not", async () => {
    for (const storage of ["shared", "copied"] as const) {
      const [hosts, others] = [await twoHosts(), await twoHosts(storage)];
      const { a, b } = hosts;
      await others.a.virsh("vol-create-as", others.pool, "data", "1M");
      const path = join(others.a.folder, "data");
      const disks = [{ image: hosts.image }, { volume: storage === "shared" ? path : `${others.pool}/data` }];
      const on = (side: Side) => hosts.on(side, { running: true, disks });
      const vm = await hosts.newVm(on(a));
      if (storage === "copied") {
        await assert.rejects(vm.preview(on(b)), /data is attached to it.* has no pool with that volume/);
        await others.b.virsh("vol-create-as", others.pool, "data", "1M");
        await assert.rejects(vm.up(on(b)), /has only another volume of that name/);
        assert.deepEqual(
          [await a.stateOf(vm.id), await b.stateOf(vm.id), b.files()],
          ["running", undefined, []],
        );
      } else {
        await vm.up(on(b));
        await hosts.assertHasData(b, vm.id);
        assert.deepEqual([await b.stateOf(vm.id), vm.outputs.diskPaths[1], a.files()], ["running", path, []]);
      }
      await vm.destroy();
      assert.deepEqual(others.a.files(), ["data"]);
    }
  });

  it("is copied for an imported VM, whose own files are left", async () => {
    const hosts = await twoHosts();
    const { a, b } = hosts;
    const vm = hosts.subject();
    const path = join(a.folder, "legacy.raw");
    copyFileSync(hosts.image, path);
    const disk = `<disk type="file"><driver type="raw"/><source file="${path}"/><target dev="vda"/></disk>`;
    const xml = `<domain type="qemu"><name>${vm.name}</name><memory unit="MiB">16</memory>
      <os><type>hvm</type></os><devices>${disk}</devices></domain>`;
    await virshAt(a.uri, "define", xmlFile(xml));
    const on = ({ uri }: Side) => ({
      uri: pulumi.secret(uri),
      onHostChange: "migrate",
      pool: hosts.pool,
      disks: [{}],
    });
    await vm.up(on(a), { import: vm.name });

    for (const side of [b, a]) {
      const { warnings } = await vm.up(on(side));
      if (side === b) assert.ok(warnings.includes(`${path}, which are left`), warnings);
      await hosts.assertOnlyOn(side, vm.id, "shut off");
      assert.ok(readFileSync(vm.outputs.diskPaths[0]).equals(readFileSync(path)));
      await assertSettled(vm, on(side));
    }
    for (const { uri } of [a, b])
      assert.ok(!vm.transcript.includes(new URL(uri).searchParams.get("socket")!));
  });
});
