import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { poolXml, sourceOf } from "../../../provider/libvirt/pool/xml";
import { parseXml, renderXml, textAt } from "../../../provider/libvirt/xml";
import { LibvirtPool, LibvirtVolume } from "../../../sdk";
import { run } from "../../support/child-process";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { xmlFile } from "../../support/virsh";

const KEY = `AQ${"A".repeat(36)}==`;
const CEPH = { name: "vms", hosts: ["127.0.0.1:1", "[::1]:1"] };

describe("LibvirtPool", () => {
  const own = usePrivateHost();
  const on = (args) => ({ uri: own().uri, ...args });
  const exists = async (id: string) => (await own().virsh("pool-list --all --uuid")).includes(id);

  it("makes its folder, takes volumes, and removes the folder again", async () => {
    const [pool, volume] = [new Subject(LibvirtPool), new Subject(LibvirtVolume)];
    const path = join(scratchFolder(), "new");
    await pool.up(on({ path }));
    await volume.up(on({ pool: pool.outputs.name, sizeGiB: 0.01 }));
    assert.ok(existsSync(join(path, volume.outputs.name)));
    await volume.destroy();
    await pool.refresh();
    await pool.destroy();
    assert.ok(!existsSync(path));
  });

  it("keeps a folder that was there before, and one that was imported", async () => {
    const [found, imported, path] = [new Subject(LibvirtPool), new Subject(LibvirtPool), scratchFolder()];
    await found.up(on({ path }));
    await found.destroy();
    await own().virsh(`pool-define-as theirs dir --target ${path}`);
    await imported.up(on({}), { import: "theirs" });
    assert.equal(await imported.refresh(), "same");
    const { id } = imported;
    await imported.destroy();
    assert.deepEqual([await exists(id), existsSync(path)], [false, true]);
  });

  it("is neither deleted nor replaced while it holds a volume, even one that libvirt has not seen", async () => {
    const [pool, path] = [new Subject(LibvirtPool), scratchFolder()];
    await pool.up(on({ name: "held", path }));
    writeFileSync(join(path, "theirs.img"), "data");
    await assert.rejects(pool.preview(on({ name: "other", path })), /cannot be replaced .*: theirs.img/);
    await own().virsh("pool-destroy held");
    await assert.rejects(pool.destroy(), /cannot be deleted while it holds volumes: theirs.img/);
    assert.ok(await exists(pool.id));
    rmSync(join(path, "theirs.img"));
    await pool.destroy();
  });

  it("is started again when it has been stopped, but makes no new folder for one that has gone", async () => {
    const [pool, path] = [new Subject(LibvirtPool), join(scratchFolder(), "mounted")];
    await pool.up(on({ path }));
    await own().virsh("pool-destroy", pool.id);
    await pool.refresh();
    await pool.up(on({ path }));
    assert.match(await own().virsh("pool-info", pool.id), /running/);

    await own().virsh(`pool-destroy ${pool.id}; pool-delete ${pool.id}`);
    await pool.refresh();
    await assert.rejects(pool.up(on({ path })), /path: the pool cannot be started/);
    assert.ok(!existsSync(path));
    await pool.destroy();
  });

  it("leaves alone a pool that has its folder", async () => {
    const [pool, path] = [new Subject(LibvirtPool), scratchFolder()];
    await own().virsh(`pool-define-as first dir --target ${path}`);
    assert.match((await pool.preview(on({ path }))).warnings, /"first" has this storage/);
    await assert.rejects(pool.up(on({ path: `${path}/` })), /is taken by first.*import/);
  });

  it("writes for each type a definition that libvirt's schema takes", async () => {
    const id = "70756c75-0000-4000-8000-000000000000";
    const sources = {
      logical: { name: "vg", devices: ["/dev/none1", "/dev/none2"] },
      netfs: { host: "127.0.0.1", dir: "/export" },
      zfs: { name: "tank/vms" },
      rbd: { ...CEPH, username: "libvirt", secretUuid: id },
    };
    const files = Object.entries(sources).map(([type, source]) => {
      const xml = poolXml(id, { name: "p", type, source } as never);
      assert.deepEqual(sourceOf(xml), source);
      return xmlFile(renderXml(xml));
    });
    await run("xmllint", "--noout", "--relaxng", "/usr/share/libvirt/schemas/storagepool.rng", ...files);
  });

  it("imports NFS and LVM pools, and replaces them only for other storage", async () => {
    await own().virsh(
      "pool-define-as nfs netfs --source-host 127.0.0.1 --source-path /export --target /mnt/none; " +
        "pool-define-as lvm logical --source-name vg --source-dev /dev/none",
    );
    const [nfs, lvm] = [new Subject(LibvirtPool), new Subject(LibvirtPool)];
    await nfs.up(on({ type: "netfs", source: { dir: "/export/" } }), { import: "nfs" });
    await lvm.up(on({ type: "logical", source: { name: "vg" } }), { import: "lvm" });
    assert.deepEqual([nfs.outputs.path, lvm.outputs.path], ["/mnt/none", "/dev/vg"]);
    assert.deepEqual([await nfs.refresh(), await lvm.refresh()], ["same", "same"]);
    const stepFor = async (host: string) =>
      (await nfs.preview(on({ type: "netfs", source: { dir: "/export", host } }))).step;
    assert.deepEqual([await stepFor("127.0.0.1"), await stepFor("127.0.0.2")], ["update", "replace"]);
    assert.equal(textAt(parseXml(await own().virsh("pool-dumpxml nfs")), "target/path"), "/mnt/none");
  });

  for (const [args, message] of [
    [{ path: "images" }, /path: must be an absolute path/],
    [{ source: { name: "vg" } }, /source.name: is not for a pool of type dir. Set type/],
    [{ type: "logical", path: "/dev/vg" }, /path: .*Use source.name/],
    [{ type: "logical" }, /source.name: is required/],
    [{ type: "logical", source: { name: "--force" } }, /source.name: .*not start with -/],
    [{ type: "netfs", source: { host: "nas:/export" } }, /source.host: .*goes in source.dir/],
    [{ type: "netfs", source: { host: "nas" } }, /source.dir: is required/],
    [{ type: "rbd", source: { ...CEPH, username: "client.a", key: KEY } }, /without "client."/],
    [{ type: "rbd", source: { ...CEPH, username: "a" } }, /source.key: is required/],
    [{ type: "rbd", source: { ...CEPH, key: KEY } }, /source.username: is required/],
    [{ type: "rbd", source: { ...CEPH, username: "a", key: `[client.a]\nkey = ${KEY}` } }, /auth get-key/],
    [{ type: "zfs", source: { name: "tank" } }, /type: .*Install .*libvirt-daemon-driver-storage-zfs/],
  ] as const) {
    it(`refuses with ${message.source}`, async () => {
      const pool = new Subject(LibvirtPool);
      await assert.rejects(pool.preview(on(args)), message);
      assert.ok(!pool.transcript.includes(KEY));
    });
  }
});
