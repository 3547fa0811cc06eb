/** `adopt` on a host whose disks are in a real Ceph: `npm run test:ceph`. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { run } from "../support/child-process";
import { adoptHost, assertImportsCleanly } from "../support/command-line";
import { labSetting, uniqueName } from "../support/scratch";
import { virsh, xmlFile } from "../support/virsh";

describe("adopt, on a host with a pool in Ceph", () => {
  const [name, username] = [uniqueName("vms"), uniqueName("libvirt")];
  const secret = randomUUID();
  let key: string;

  before(async () => {
    await run("ceph", "osd", "pool", "create", name);
    await run("rbd", "pool", "init", name);
    for (const image of ["legacy-system", "legacy-spare"])
      await run("rbd", "create", "--size=8M", `${name}/${image}`);
    const rights = ["mon", "profile rbd", "osd", `profile rbd pool=${name}`];
    key = await run("ceph", "auth", "get-or-create-key", `client.${username}`, ...rights);

    const [address, port] = labSetting("LAB_CEPH_MONITOR").split(":");
    const monitor = `<host name="${address}" port="${port}"/>`;
    const usage = `<usage type="ceph"><name>${username}</name></usage>`;
    await virsh("secret-define", xmlFile(`<secret><uuid>${secret}</uuid>${usage}</secret>`));
    await virsh("secret-set-value", secret, "--file", xmlFile(key));
    const pool = `<pool type="rbd"><name>legacy</name><source><name>${name}</name>${monitor}
      <auth type="ceph" username="${username}"><secret uuid="${secret}"/></auth></source></pool>`;
    await virsh("pool-define", xmlFile(pool));
    await virsh("pool-start", "legacy");
    const vm = `<domain type="qemu"><name>legacy</name><memory unit="MiB">64</memory><os><type>hvm</type></os>
      <devices><disk type="network"><driver name="qemu" type="raw"/><target dev="vda" bus="virtio"/>
        <source protocol="rbd" name="${name}/legacy-system">${monitor}
          <auth username="${username}"><secret type="ceph" uuid="${secret}"/></auth></source>
      </disk></devices></domain>`;
    await virsh("define", xmlFile(vm));
  });

  after(() => virsh(`undefine legacy; pool-destroy legacy; pool-undefine legacy; secret-undefine ${secret}`));

  it("writes a program that imports the pool, its images and their VM, and holds no key", async () => {
    const { stack, report, program } = await adoptHost(
      labSetting("LIBVIRT_DEFAULT_URI"),
      "--name",
      "legacy*",
    );
    assert.deepEqual(
      report.adopted.map(({ kind, name }) => `${kind} ${name}`).sort(),
      ["pool legacy", "vm legacy", "volume legacy-spare", "volume legacy-system"],
      JSON.stringify(report.unmanaged),
    );
    assert.match(program, /volume: legacySystemVolume\.path/);
    assert.ok(!program.includes(key));
    await assertImportsCleanly(stack, program, () =>
      Promise.all([
        virsh("dumpxml", "legacy"),
        virsh("secret-get-value", secret),
        run("rbd", "ls", "--long", name),
      ]),
    );
  });
});
