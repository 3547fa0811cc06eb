/** RBD on a real Ceph: `npm run test:ceph`. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { attributeAt, findAll, parseXml } from "../../provider/libvirt/xml";
import { LibvirtDomain, LibvirtPool, LibvirtVolume } from "../../sdk";
import { run } from "../support/child-process";
import { assertSettled, IDLE, STOPPED } from "../support/domains";
import { Guest } from "../support/guest";
import { localFile, rawImage } from "../support/images";
import { labSetting, scratchFolder, uniqueName } from "../support/scratch";
import { Subject } from "../support/subject";
import { usePools, virsh } from "../support/virsh";

const MIB = 2 ** 20;

describe("a pool in Ceph", () => {
  const [name, username] = [uniqueName("vms"), uniqueName("libvirt")];
  const hosts = [labSetting("LAB_CEPH_MONITOR")];
  const pool = new Subject(LibvirtPool);
  const newFolderPool = usePools();
  let key: string;

  const poolArgs = (source = {}) => ({ type: "rbd", source: { name, hosts, username, key, ...source } });
  const newKey = () =>
    run(
      "ceph",
      "auth",
      "get-or-create-key",
      `client.${username}`,
      "mon",
      "profile rbd",
      "osd",
      `profile rbd pool=${name}`,
    );
  const images = async (): Promise<{ image: string; size: number }[]> =>
    JSON.parse(await run("rbd", "ls", "--long", "--format=json", name));
  const sizeOf = async (part: string) => (await images()).find(({ image }) => image.includes(part))?.size;
  const bytesOf = async (path: string) => {
    const file = join(scratchFolder(), "image");
    await run("rbd", "export", "--no-progress", path.replace(/^rbd:/, ""), file);
    return readFileSync(file);
  };

  let subjects: Subject[] = [];
  const newSubject = (Class) => subjects[subjects.push(new Subject(Class)) - 1];
  afterEach(async () => {
    for (const subject of subjects.toReversed()) await subject.destroy();
    subjects = [];
    assert.deepEqual(await images(), []);
  });

  before(async () => {
    await run("ceph", "osd", "pool", "create", name);
    await run("rbd", "pool", "init", name);
    key = await newKey();
    await pool.up(poolArgs());
  });
  after(() => pool.destroy());

  it("logs in with a private secret, and holds steady", async () => {
    assert.match(await virsh("pool-info", pool.id), /running/);
    await assert.rejects(virsh("secret-get-value", pool.outputs.secretUuid), /secret is private/);
    await assertSettled(pool, poolArgs({ key: `\ufeff${key}\r\n` }));
    assert.ok(!pool.transcript.includes(key));
  });

  it("boots a guest from an image, with its seed and a volume, and changes them under it", async () => {
    const [volume, vm] = [newSubject(LibvirtVolume), newSubject(LibvirtDomain)];
    await volume.up({ pool: pool.outputs.name, sizeGiB: 8 / 1024 });
    const root = { name: "root", image: labSetting("LAB_TINY_IMAGE"), sizeGiB: 0.125 };
    const shared = { volume: volume.outputs.path, format: volume.outputs.format };
    const args = {
      ...IDLE,
      memoryMiB: 128,
      pool: pool.outputs.name,
      seed: "cloud-init",
      disks: [root, shared],
    };
    await vm.up(args);
    const disks = findAll(parseXml(await virsh("dumpxml", vm.id)), "devices/disk");
    assert.deepEqual(
      disks.map((disk) => [disk.attributes.type, attributeAt(disk, "source/auth", "username")]),
      Array(3).fill(["network", username]),
    );
    assert.doesNotMatch(await virsh("vol-list default; list --name"), new RegExp(`${vm.id}|pulumi-copy`));

    const guest = new Guest(vm.id);
    await guest.waitForAgent();
    await guest.run("echo written | dd of=/dev/vdb conv=fsync");
    assert.match((await bytesOf(volume.id)).toString("latin1", 0, 8), /^written/);
    const seed = (await images()).find(({ image }) => image.endsWith(".iso"))!.image;
    assert.ok((await bytesOf(`${name}/${seed}`)).includes(vm.outputs.name));
    await assertSettled(vm, args);

    const boot = await virsh("domid", vm.id);
    await volume.up({ pool: pool.outputs.name, sizeGiB: 16 / 1024 });
    await vm.up({
      ...args,
      disks: [{ ...root, sizeGiB: 0.25 }, shared, { name: "more", sizeGiB: 1 / 1024 }],
    });
    assert.equal(await guest.run("cat /sys/block/vd[ab]/size"), `${256 * 2048}\n${16 * 2048}`);
    assert.deepEqual([await sizeOf("-root"), await sizeOf("-more")], [256 * MIB, MIB]);
    assert.equal(await virsh("domid", vm.id), boot);
    await assert.rejects(volume.destroy(), /is used by the VM/);
    await assert.rejects(pool.destroy(), /cannot be deleted while it holds volumes/);
  });

  it("changes the seed's disc, and rebuilds, grows and repairs the disks of a VM", async () => {
    const vm = newSubject(LibvirtDomain);
    const [first, second] = [rawImage(MIB + 100), rawImage(MIB)];
    const argsFor = (bytes: Buffer, more = {}, sizeGiB = 2 / 1024) => ({
      ...IDLE,
      pool: pool.outputs.name,
      seed: "cloud-init",
      onSeedChange: "reseed",
      onImageChange: "rebuild",
      disks: [{ image: localFile(bytes), sizeGiB }],
      ...more,
    });
    const start = argsFor(first);
    await vm.up(start);
    assert.ok((await bytesOf(vm.outputs.diskPaths[0])).subarray(0, first.length).equals(first));

    await vm.up({ ...start, hostname: "renamed", restart: "never" });
    const discs = async (...flags: string[]) =>
      (await virsh("domblklist", vm.id, ...flags)).match(/\S+\.iso/g);
    assert.deepEqual(await discs(), await discs("--inactive"));

    const rebuilt = argsFor(second, { hostname: "renamed", running: false });
    await vm.up(rebuilt);
    const grown = { ...rebuilt, disks: [{ ...rebuilt.disks[0], sizeGiB: 3 / 1024, format: "raw" }] };
    assert.equal((await vm.up(grown)).step, "update");
    const [path] = vm.outputs.diskPaths;
    // It has grown to the end of its only object.
    assert.ok((await bytesOf(path)).equals(Buffer.concat([second, Buffer.alloc(3 * MIB)])));
    assert.equal((await images()).length, 2);
    await assertSettled(vm, grown);

    await run("rbd", "rm", "--no-progress", path.replace(/^rbd:/, ""));
    await vm.refresh();
    assert.match((await vm.up(grown)).warnings, /has gone. The disk "disk0" is made again/);
    assert.equal(await sizeOf("disk0"), 3 * MIB);
  });

  it("copies an image that is in Ceph, to Ceph and to a file, and makes no overlay on it", async () => {
    const [vm, folder, bytes] = [newSubject(LibvirtDomain), await newFolderPool(), rawImage(MIB)];
    await run("rbd", "import", "--no-progress", localFile(bytes), `${name}/golden`);
    const image = `volume:${pool.outputs.name}/golden`;
    await assert.rejects(vm.preview({ ...STOPPED, disks: [{ image }] }), /is in Ceph.*clone: "full"/);
    await vm.up({
      ...STOPPED,
      disks: [
        { image, pool: pool.outputs.name },
        { image, pool: folder.name, clone: "full", sizeGiB: 2 / 1024 },
      ],
    });
    assert.ok((await bytesOf(vm.outputs.diskPaths[0])).equals(bytes));
    await run("qemu-img", "compare", "-F", "raw", vm.outputs.diskPaths[1], localFile(bytes));
    await run("rbd", "rm", "--no-progress", `${name}/golden`);
  });

  it("refuses qcow2 and overlays in the preview", async () => {
    const inCeph = { pool: pool.outputs.name, sizeGiB: 1 };
    const vm = new Subject(LibvirtDomain);
    await assert.rejects(
      new Subject(LibvirtVolume).preview({ ...inCeph, format: "qcow2" }),
      /format: .*only raw/,
    );
    await assert.rejects(
      vm.preview({ ...STOPPED, disks: [{ ...inCeph, format: "qcow2" }] }),
      /format: .*only raw/,
    );
    const overlay = { ...inCeph, image: localFile(rawImage(MIB)), clone: "overlay" };
    await assert.rejects(vm.preview({ ...STOPPED, disks: [overlay] }), /clone: .*only raw/);
  });

  it("imports a volume, sees it grow, and sees it go", async () => {
    const [volume, args] = [newSubject(LibvirtVolume), { pool: pool.outputs.name, sizeGiB: 1 / 1024 }];
    await run("rbd", "create", "--size=1M", `${name}/theirs`);
    await volume.up(args, { import: "theirs" });
    assert.deepEqual([volume.id, volume.outputs.format], [`rbd:${name}/theirs`, "raw"]);
    await assertSettled(volume, args);
    await run("rbd", "resize", "--no-progress", "--size=2M", `${name}/theirs`);
    assert.equal(await volume.refresh(), "changed");
    await run("rbd", "rm", "--no-progress", `${name}/theirs`);
    assert.equal(await volume.refresh(), "gone");
  });

  it("takes a new key and other monitors in place, and names a key that Ceph refuses", async () => {
    const [{ id }, old] = [pool, key];
    await run("ceph", "auth", "rm", `client.${username}`);
    key = await newKey();
    const moved = { hosts: ["127.0.0.1"] };
    await assert.rejects(
      pool.up(poolArgs({ ...moved, key: old })),
      /source: the pool cannot be started.*the key/,
    );
    await pool.up(poolArgs(moved));
    assert.equal(pool.id, id);
    assert.match(await virsh("pool-dumpxml", id), /<host name='127.0.0.1'\/>/);

    await virsh("secret-undefine", pool.outputs.secretUuid);
    await pool.refresh();
    assert.match((await pool.up(poolArgs(moved))).warnings, /its secret has gone/);
    await virsh("pool-refresh", id);
    assert.ok(![old, key].some((one) => pool.transcript.includes(one)));
  });

  it("takes its secret with it when it is deleted, and leaves the pool in Ceph", async () => {
    const { secretUuid } = pool.outputs;
    await pool.destroy();
    assert.ok(!(await virsh("secret-list; pool-list --all --uuid")).includes(secretUuid));
    assert.ok((await run("ceph", "osd", "pool", "ls")).includes(name));
  });
});
