import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { withSeededDisk } from "../../../provider/seed";
import { exitOf, WITH_TYPESCRIPT } from "../../support/child-process";
import { scratchFolder, withEnv } from "../../support/scratch";
import { until } from "../../support/wait";
import { KEY, SYSTEM, filesystem, inDisk, operation, seed, sh } from "./disks";

const file = (path: string, content = "seeded") => ({ files: [{ path, content }] });

const TYPES = [
  { type: "ext4", sizeMiB: 16, check: "e2fsck -fn" },
  { type: "xfs", sizeMiB: 300, check: "xfs_repair -n" },
];

/** Every process, mount and file that was made with `folder` as the temporary folder. */
function leftIn(folder: string) {
  const processes = readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`TMPDIR=${folder}\0`);
    } catch {
      return false;
    }
  });
  const mounts = sh("cat /proc/mounts; losetup --list", "/").split("\n");
  return [
    ...processes,
    ...mounts.filter((line) => line.includes(folder)),
    ...readdirSync(folder).filter((name) => !name.startsWith("tsx-")),
  ];
}

describe("the hazards of editing a disk offline", () => {
  it("replays a dirty journal first, so that the guest does not replay it over the seed", async () => {
    const crash =
      "sync -f .; mkdir etc/late; echo kept >etc/late/file; sync etc/late/file; cp ../fs.raw ../dirty.raw";
    const image = join(dirname(filesystem("mkfs.ext4", SYSTEM + crash)), "dirty.raw");
    assert.match(sh(`dumpe2fs -h ${image}`, "/"), /needs_recovery/);
    const disk = await seed(image, file("/etc/new/file", "seeded\n"));
    assert.deepEqual(inDisk(disk, "cat etc/late/file etc/new/file etc/hostname"), ["kept", "seeded", "vm"]);
  });

  it("leaves a folder that exists as it is", async () => {
    const image = filesystem("mkfs.ext4", `${SYSTEM} mkdir -m 750 root/.ssh etc/salt; touch etc/salt/other`);
    const disk = await seed(image, { sshKeys: [KEY], saltMinion: { master: "m", install: false } });
    assert.deepEqual(inDisk(disk, "stat -c %a etc/salt; ls etc/salt . | grep -v lost"), [
      "750",
      ".:",
      "bin",
      "etc",
      "home",
      "root",
      "usr",
      "",
      "etc/salt:",
      "minion",
      "other",
      "pki",
    ]);
  });

  it("leaves a filesystem with quotas clean", async () => {
    const image = filesystem("mkfs.ext4");
    sh(`tune2fs -O quota ${image}`, "/");
    sh(`e2fsck -fn ${await seed(image, { user: "new", ...file("/etc/x") })}`, "/");
  });

  it("fails when a write does, although debugfs exits with 0", async () => {
    const image = filesystem("mkfs.ext4", SYSTEM, 4);
    await assert.rejects(
      seed(image, file("/etc/big", "x".repeat(5 << 20))),
      /could not write \/etc\/big.*allocate/,
    );
  });

  it("refuses a filesystem that is damaged", async () => {
    const image = filesystem("mkfs.ext4");
    sh(`debugfs -w -R 'unlink /etc/systemd' ${image}`, "/");
    await assert.rejects(seed(image, {}), /e2fsck finds the whole disk damaged/);
  });

  it("refuses a path that cannot hold the file, rather than writing elsewhere", async () => {
    const fstab = "echo 'LABEL=var /var ext4 defaults 0 2' >etc/fstab";
    const image = filesystem(
      "mkfs.ext4",
      `${SYSTEM} ${fstab}; ln -s loop etc/loop; ln -s 'a\ndump /etc/passwd x' etc/lines`,
    );
    const reasons = {
      "/etc/passwd/x": /\/etc\/passwd is not a folder/,
      "/etc/systemd": /\/etc\/systemd is a folder/,
      "/etc/loop": /loop of links/,
      "/etc/lines": /control character/,
      "/var/x": /hidden by the filesystem that the guest mounts on \/var/,
    };
    for (const [path, reason] of Object.entries(reasons))
      await assert.rejects(seed(image, file(path)), reason);
  });

  for (const { type, sizeMiB, check } of TYPES) {
    it(`follows links inside the image, and never out of it, on ${type}`, async () => {
      const outside = scratchFolder();
      const links = `ln -s ${outside}/absolute etc/a; ln -s ${"../".repeat(30)}${outside} etc/b; ln -s ../run/stub etc/resolv.conf`;
      const image = filesystem(`mkfs.${type}`, `${SYSTEM} ${links}`, sizeMiB);
      const files = ["/etc/a", "/etc/b/relative", "/etc/resolv.conf"].map((path) => ({
        path,
        content: `${path}\n`,
      }));
      const disk = await seed(image, { files });
      assert.deepEqual(readdirSync(outside), []);
      assert.deepEqual(
        inDisk(disk, `cat .${outside}/* etc/resolv.conf; stat -c %F etc/a etc/resolv.conf`, { check }),
        ["/etc/a", "/etc/b/relative", "/etc/resolv.conf", "symbolic link", "regular file"],
      );
    });

    it(`labels what it writes for an SELinux guest, on ${type}`, async () => {
      const label = (kind: string, paths: string) =>
        `setfattr -h -n security.selinux -v system_u:object_r:${kind}:s0 ${paths};`;
      const selinux = `mkdir etc/selinux; echo SELINUX=enforcing >etc/selinux/config;
        ${label("etc_t", "$(find .)")} ${label("shadow_t", "etc/shadow")} ${label("home_root_t", "home")}`;
      const disk = await seed(filesystem(`mkfs.${type}`, SYSTEM + selinux, sizeMiB), {
        user: "new",
        sshKeys: [KEY],
        ...file("/etc/app/conf"),
      });
      const types = {
        "etc/shadow": "shadow_t",
        "etc/app/conf": "etc_t",
        "home/new": "user_home_dir_t",
        "home/new/.ssh/authorized_keys": "ssh_home_t",
      };
      const show = `[ ! -e .autorelabel ]; for f in ${Object.keys(types).join(" ")}; do getfattr --only-values -n security.selinux $f | tr '\\0' '\\n'; done`;
      assert.deepEqual(
        inDisk(disk, show, { check }),
        Object.values(types).map((kind) => `system_u:object_r:${kind}:s0`),
      );
    });

    it(`leaves no process, mount or file behind when it fails, on ${type}`, async () => {
      const [image, folder] = [filesystem(`mkfs.${type}`, SYSTEM, sizeMiB), scratchFolder()];
      await withEnv({ TMPDIR: folder }, () =>
        assert.rejects(seed(image, file("/etc/passwd/x")), /not a folder/),
      );
      await until("no process, mount or file is left", () => leftIn(folder).length === 0);
    });
  }

  it("asks an SELinux guest to relabel itself when there is no label to go by", async () => {
    const image = filesystem(
      "mkfs.ext4",
      `${SYSTEM} mkdir etc/selinux; echo SELINUX=permissive >etc/selinux/config`,
    );
    assert.deepEqual(inDisk(await seed(image, {}), "ls .autorelabel"), [".autorelabel"]);
  });

  it("refuses the disk of a running guest", async () => {
    const folder = scratchFolder();
    const path = join(folder, "live.qcow2");
    sh(`qemu-img convert -O qcow2 ${filesystem("mkfs.ext4")} ${path}`, folder);
    const pidFile = join(folder, "pid");
    const guest = spawn("qemu-nbd", [
      "--format=qcow2",
      `--socket=${folder}/socket`,
      `--pid-file=${pidFile}`,
      path,
    ]);
    try {
      await until("qemu-nbd holds the disk", () => existsSync(pidFile));
      await assert.rejects(seed(path, {}, { image: { path, format: "qcow2" } }), /in use by a running guest/);
    } finally {
      guest.kill();
    }
  });

  describe("cut short in the middle of an edit", () => {
    const manyFiles = Array.from({ length: 2000 }, (_, index) => ({ path: `/etc/f${index}`, content: "" }));
    const request = (path: string) => ({
      settings: { files: manyFiles },
      name: "vm",
      image: { path, format: "raw" },
      volume: { format: "raw" as const },
    });
    const isServing = (folder: string) =>
      readdirSync(folder).some((name) => existsSync(join(folder, name, "ready")));

    it("by the deadline, leaves nothing behind", async () => {
      const [image, folder, deadline] = [filesystem("mkfs.ext4"), scratchFolder(), new AbortController()];
      await withEnv({ TMPDIR: folder }, async () => {
        const seeding = withSeededDisk(request(image), operation(deadline.signal), async () =>
          assert.fail("seeded"),
        );
        await until("the disk is being edited", () => isServing(folder));
        deadline.abort(new Error("too late"));
        await assert.rejects(seeding, /too late/);
      });
      assert.deepEqual(leftIn(folder), []);
    });

    it("by kill -9, leaves nothing behind", async () => {
      const [image, folder] = [filesystem("mkfs.ext4"), scratchFolder()];
      const program = `require(${JSON.stringify(require.resolve("../../../provider/seed"))})
        .withSeededDisk(${JSON.stringify(request(image))}, { signal: new AbortController().signal, progress() {} })`;
      const child = spawn(process.execPath, [WITH_TYPESCRIPT, "--eval", program], {
        env: { ...process.env, TMPDIR: folder },
      });
      await until("the disk is being edited", () => isServing(folder));
      child.kill("SIGKILL");
      await exitOf(child);
      await until("no process, mount or file is left", () => leftIn(folder).length === 0);
    });
  });
});
