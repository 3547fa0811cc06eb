import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { LibvirtVolume } from "../../../sdk";
import { run } from "../../support/child-process";
import { callInProcess, KILLED } from "../../support/provider-process";
import { providerFor } from "../../support/providers";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { bareVm, imageInfo, usePools, virsh } from "../../support/virsh";

const MIB = 2 ** 20;
const sizeAt = async (path: string) => (await imageInfo(path))["virtual-size"];
const diskXml = (path: string, format: string) =>
  `<disk type="file"><driver name="qemu" type="${format}"/><source file="${path}"/><target dev="vda"/></disk>`;

describe("LibvirtVolume", () => {
  const subjects: Subject[] = [];
  const newVolume = () => subjects[subjects.push(new Subject(LibvirtVolume)) - 1];
  after(() => Promise.all(subjects.map((subject) => subject.destroy())));
  const newPool = usePools();
  let pool;
  before(async () => (pool = await newPool()));
  const args = (more = {}) => ({ pool: pool.name, sizeGiB: 1 / 64, ...more });

  it("is a thin qcow2 1.1 file in the default pool, for its owner only, rounded up to a MiB", async () => {
    const volume = newVolume();
    await volume.up({ sizeGiB: 0.1 });
    const info = await imageInfo(await virsh("vol-path", "--pool=default", volume.outputs.name));
    assert.deepEqual(
      [info.format, info["format-specific"].data.compat, info["virtual-size"]],
      ["qcow2", "1.1", 103 * MIB],
    );
    assert.equal(statSync(volume.outputs.path).mode & 0o777, 0o600);
    assert.equal(await volume.refresh(), "same");
  });

  for (const format of ["qcow2", "raw"]) {
    it(`keeps its bytes while it grows as ${format}, both idle and under a running VM`, async () => {
      const volume = newVolume();
      await volume.up(args({ format }));
      await run("qemu-io", "-f", format, "-c", "write -P 0x5a 1M 64k", volume.id);
      await volume.up(args({ format, sizeGiB: 1 / 32 }));
      assert.equal(await sizeAt(volume.id), 32 * MIB);

      const vm = uniqueName("vm");
      const removeVm = await bareVm(vm, diskXml(volume.id, format), "started");
      try {
        await volume.up(args({ format, sizeGiB: 1 }));
        const blocks = JSON.parse(await virsh("qemu-monitor-command", vm, '{"execute":"query-block"}'));
        assert.equal(blocks.return[0].inserted.image["virtual-size"], 2 ** 30);
      } finally {
        await removeVm();
      }
      await run("qemu-io", "-f", format, "-c", "read -P 0x5a 1M 64k", volume.id);
      assert.ok(statSync(volume.id).blocks * 512 < MIB);
    });
  }

  describe("with a fixed name, replaced after it has vanished", () => {
    async function vanished() {
      const [volume, fixed] = [newVolume(), args({ name: uniqueName("fixed") })];
      await volume.up(fixed);
      const path = volume.id;
      await virsh("vol-delete", path);
      return { volume, path, replace: () => volume.up(fixed, { replace: true }) };
    }
    const inLaterRun = (verb: string, values: unknown[]) =>
      callInProcess(verb, values, new Promise(() => undefined));

    it("is kept until destroy", async () => {
      const { volume, path, replace } = await vanished();
      assert.match((await replace()).warnings, /Nothing was deleted/);
      assert.ok(existsSync(path));
      await volume.destroy();
      assert.ok(!existsSync(path));
    });

    it("is kept until destroy when the old one's delete comes in a later run", async () => {
      const { volume, path, replace } = await vanished();
      const old = [volume.id, volume.outputs];
      volume.intercept = (verb, values) =>
        verb === "delete" ? Promise.reject(new Error(KILLED)) : providerFor(values[0]).create(values[0]);
      await assert.rejects(replace(), { message: KILLED });
      volume.intercept = inLaterRun;
      await inLaterRun("delete", old);
      assert.ok(existsSync(path));
      await volume.destroy();
      assert.ok(!existsSync(path));
    });
  });

  it("refuses to shrink in the preview, also below a growth that state has not seen", async () => {
    const volume = newVolume();
    await volume.up(args());
    await assert.rejects(
      volume.preview(args({ sizeGiB: 0.01 })),
      /sizeGiB: 0.01 is smaller than the volume's 16.0 MiB/,
    );
    await virsh("vol-resize", volume.id, "1GiB");
    await assert.rejects(
      volume.preview(args({ sizeGiB: 0.5 })),
      /smaller than the volume's 1.0 GiB.*set it to 1 or more/,
    );
  });

  it("stays raw, and keeps every byte, when its guest writes a qcow2 header", async () => {
    const volume = newVolume();
    await volume.up(args({ format: "raw" }));
    await run("qemu-img", "create", "-f", "qcow2", volume.id, "100G");
    await run("truncate", "--size=16M", volume.id);
    await virsh("pool-refresh", pool.name);
    const before = readFileSync(volume.id);
    assert.equal(await volume.refresh(), "same");
    await volume.up(args({ format: "raw", sizeGiB: 1 / 32 }));
    assert.ok(readFileSync(volume.id).equals(Buffer.concat([before], 32 * MIB)));
    assert.equal(volume.outputs.format, "raw");
  });

  it("takes its pool's folder for the same pool, and another pool for a replacement that loses the data", async () => {
    const volume = newVolume();
    await volume.up(args({ name: volume.name }));
    assert.equal((await volume.up(args({ name: volume.name, pool: `${pool.folder}/` }))).step, "update");
    assert.equal(await volume.refresh(), "same");
    const { step, deleteFirst, warnings } = await volume.preview(
      args({ name: volume.name, pool: "default" }),
    );
    assert.deepEqual({ step, deleteFirst }, { step: "replace", deleteFirst: false });
    assert.ok(warnings.includes(`destroys the data in ${volume.id}`));
  });

  it("names the pools that there are for an unknown one, and refuses a name that leaves the pool", async () => {
    await assert.rejects(
      newVolume().preview(args({ pool: "defualt" })),
      /pool: .* has no pool "defualt". Use one of .*default/,
    );
    await assert.rejects(newVolume().preview(args({ name: "../x" })), /name: must be a file's name/);
  });

  it("leaves alone a file of its name that libvirt has not listed yet, and can import it", async () => {
    const volume = newVolume();
    const path = join(pool.folder, volume.name);
    writeFileSync(path, Buffer.alloc(16 * MIB, "precious"));
    await assert.rejects(volume.up(args({ name: volume.name })), /is taken by .*import/);
    assert.equal(volume.state, undefined);
    await volume.up({ sizeGiB: 1 / 64 }, { import: `${pool.name}/${volume.name}` });
    assert.deepEqual([volume.id, volume.outputs.format], [path, "raw"]);
    assert.equal((await volume.up({ sizeGiB: 1 / 32 })).step, "update");
    assert.ok(readFileSync(path).equals(Buffer.concat([Buffer.alloc(16 * MIB, "precious")], 32 * MIB)));
  });

  it("does not take over, after a crash, a volume of its name that holds data", async () => {
    const volume = newVolume();
    const path = join(pool.folder, volume.name);
    await volume.crash(args({ name: volume.name }));
    await run("qemu-io", "-c", "write -P 7 0 512", path);
    await assert.rejects(volume.up(args({ name: volume.name, format: "raw" })), /is taken/);
    await run("qemu-io", "-c", "read -P 7 0 512", path);
  });

  it("is not deleted while a stopped VM has it or an overlay is backed by it", async () => {
    const volume = newVolume();
    await volume.up(args({ name: volume.name }));
    const vm = uniqueName("vm");
    const removeVm = await bareVm(vm, diskXml(volume.id, "qcow2"), "defined");
    try {
      await assert.rejects(volume.destroy(), new RegExp(`is used by the VM ${vm}`));
      await assert.rejects(volume.preview(args({ name: volume.name, format: "raw" })), /is used by the VM/);
    } finally {
      await removeVm();
    }
    await virsh(
      "vol-create-as",
      pool.name,
      vm,
      "16M",
      "--format=qcow2",
      `--backing-vol=${volume.id}`,
      "--backing-vol-format=qcow2",
    );
    await assert.rejects(volume.destroy(), /is used by the overlay/);
    assert.ok(existsSync(volume.id));
    await virsh("vol-delete", join(dirname(volume.id), vm));
  });

  it("takes its host from the stack's libvirt:uri", async () => {
    const config = { "libvirt:uri": labSetting("LAB_LIBVIRT_OTHER_URI") };
    const volume = subjects[subjects.push(new Subject(LibvirtVolume, uniqueName("t"), { config })) - 1];
    await volume.up({ sizeGiB: 0.01 });
    assert.match(volume.outputs.path, /\/libvirt-other\/images\//);
    assert.ok(existsSync(volume.outputs.path));
  });
});
