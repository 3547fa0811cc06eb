import assert from "node:assert/strict";
import { chmodSync, copyFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { requireSeedTools } from "../../../provider/seed";
import { scratchFolder, withEnv } from "../../support/scratch";
import { KEY, SYSTEM, filesystem, inDisk, offsetOf, partitioned, seed, sh } from "./disks";

const SETTINGS = {
  hostname: "web.example.org",
  sshKeys: [KEY],
  files: [{ path: "/etc/app/token", content: "sésame\n", mode: "0600" }],
};
const SHOW = "cat etc/hostname root/.ssh/authorized_keys etc/app/token; stat -c '%a %u:%g' etc/app/token";
const SHOWN = ["web", KEY, "sésame", "600 0:0"];

describe("seeding a disk offline", () => {
  let ext4: string;
  before(() => (ext4 = filesystem("mkfs.ext4")));

  it("gives every file its owner and mode, and keeps what the image had", async () => {
    const image = filesystem(
      "mkfs.ext4",
      `${SYSTEM} printf 'caf\\351:x:999:\\n' >>etc/group; touch etc/redhat-release`,
    );
    const disk = await seed(image, {
      hostname: "web.example.org",
      user: "deploy",
      sshKeys: [`${KEY}\r\n`],
      files: [
        { path: "/home/deploy/.config/app", content: "", owner: "deploy:deploy", mode: 0o640 },
        { path: '/srv/a "b" $c/-<2>', content: "odd", owner: "old", mode: "4755" },
      ],
      saltMinion: { master: "salt.example.org" },
    });
    const modes = {
      "home/deploy": "700 1001:1001",
      "home/deploy/.ssh": "700 1001:1001",
      "home/deploy/.ssh/authorized_keys": "600 1001:1001",
      "home/deploy/.config": "755 1001:1001",
      "home/deploy/.config/app": "640 1001:1001",
      'srv/a "b" $c': "755 0:0",
      'srv/a "b" $c/-<2>': "4755 1000:0",
      "etc/shadow": "640 0:42",
      "etc/sudoers.d/90-seeded-user": "440 0:0",
      "etc/salt/pki/minion/minion.pem": "400 0:0",
      "etc/systemd/system/multi-user.target.wants/install-salt-minion.service": "644 0:0",
      "usr/local/sbin/install-salt-minion": "700 0:0",
    };
    assert.deepEqual(
      inDisk(disk, `stat -L -c '%a %u:%g' '${Object.keys(modes).join("' '")}'`),
      Object.values(modes),
    );
    assert.deepEqual(
      inDisk(
        disk,
        "cat etc/hostname etc/hosts home/deploy/.ssh/*; tail -qn1 etc/passwd etc/shadow; iconv -f latin1 -t utf8 etc/group | tail -2",
      ),
      [
        "web.example.org",
        "127.0.0.1 localhost",
        "127.0.1.1 web.example.org web",
        KEY,
        "deploy:x:1001:1001::/home/deploy:/bin/sh",
        "deploy:*::0:99999:7:::",
        "café:x:999:",
        "deploy:x:1001:",
      ],
    );
  });

  it("adds to the keys that an account has", async () => {
    const image = filesystem(
      "mkfs.ext4",
      `${SYSTEM} mkdir home/old/.ssh; printf 'ssh-rsa AAAA' >home/old/.ssh/authorized_keys`,
    );
    const disk = await seed(image, { user: "old", sshKeys: [KEY, "ssh-rsa AAAA"] });
    assert.deepEqual(inDisk(disk, "cat home/old/.ssh/authorized_keys; ls etc/sudoers.d"), [
      "ssh-rsa AAAA",
      KEY,
    ]);
  });

  for (const [type, table] of [
    ["ext2", "dos"],
    ["ext3", "gpt"],
  ] as const) {
    it(`finds an ${type} root behind another partition in a ${table} table`, async () => {
      const image = partitioned(table, [filesystem("mkfs.ext4", "mkdir grub"), filesystem(`mkfs.${type}`)]);
      assert.deepEqual(inDisk(await seed(image, SETTINGS), SHOW, { offset: offsetOf(1) }), SHOWN);
    });
  }

  it("finds the root of a GPT image that was grown", async () => {
    const image = partitioned("gpt", [ext4]);
    sh(`truncate -s +8M ${image}`, "/");
    assert.deepEqual(inDisk(await seed(image, SETTINGS), SHOW, { offset: offsetOf(0) }), SHOWN);
  });

  it("edits XFS by a mount", async () => {
    const disk = await seed(filesystem("mkfs.xfs", SYSTEM, 300), SETTINGS);
    assert.deepEqual(inDisk(disk, SHOW, { check: "xfs_repair -n" }), SHOWN);
  });

  it("edits Btrfs by a mount, with the root in a subvolume, and twice at once", async () => {
    const image = filesystem("mkfs.btrfs", `btrfs -q subvolume create @; cd @; ${SYSTEM}`, 120);
    const disks = await Promise.all([seed(image, SETTINGS), seed(image, { ...SETTINGS, hostname: "db" })]);
    assert.deepEqual(inDisk(disks[0], `cd @; ${SHOW}`, { check: "btrfs check" }), SHOWN);
    assert.deepEqual(inDisk(disks[1], "cat @/etc/hostname", { check: "btrfs check" }), ["db"]);
  });

  it("makes a small overlay that names the host's copy of the image, and leaves the image as it was", async () => {
    const folder = scratchFolder();
    const [path, onHost] = [join(folder, "cached.qcow2"), join(folder, "base on host")];
    sh(`qemu-img convert -O qcow2 ${ext4} ${path}`, folder);
    const before = readFileSync(path);
    const volume = {
      format: "qcow2" as const,
      sizeBytes: 64 << 20,
      backing: { path: onHost, format: "qcow2" },
    };
    const overlay = await seed(path, SETTINGS, { image: { path, format: "qcow2" }, volume });

    assert.ok(before.equals(readFileSync(path)));
    assert.ok(statSync(overlay).size < 2 << 20);
    sh(`mv ${path} '${onHost}'; qemu-img check ${overlay}; qemu-img convert ${overlay} flat.raw`, folder);
    assert.equal(statSync(join(folder, "flat.raw")).size, 64 << 20);
    assert.deepEqual(inDisk(join(folder, "flat.raw"), SHOW), SHOWN);
  });

  describe("for a user with no privilege and no FUSE", () => {
    /** The checkout, and Node itself, may lie where another user cannot read them. */
    let folder: string;
    before(() => {
      folder = scratchFolder();
      const contents = `
        const { withSeededDisk } = require("../../../provider/seed");
        const request = { settings: ${JSON.stringify(SETTINGS)}, name: "vm", image: { path: "image", format: "raw" }, volume: { format: "raw" } };
        const operation = { signal: new AbortController().signal, progress() {} };
        withSeededDisk(request, operation, ({ path }) => require("fs/promises").copyFile(path, "volume")).catch((error) => console.log(error.message));`;
      buildSync({
        stdin: { contents, resolveDir: __dirname },
        bundle: true,
        platform: "node",
        outfile: join(folder, "seed.js"),
      });
      copyFileSync(process.execPath, join(folder, "node"));
      chmodSync(folder, 0o777);
    });

    function seedAsNobody(image: string) {
      const asNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups";
      return sh(
        `install -m 444 ${image} image; mount --bind . /mnt; mount --bind /mnt/image /dev/fuse; cd /mnt; TMPDIR=/mnt ${asNobody} ./node seed.js`,
        folder,
      );
    }

    it("edits ext4", () => {
      assert.equal(seedAsNobody(ext4), "");
      assert.deepEqual(inDisk(join(folder, "volume"), SHOW), SHOWN);
    });

    it("says that XFS needs root", () => {
      assert.match(
        seedAsNobody(filesystem("mkfs.xfs", SYSTEM, 300)),
        /holds XFS, which only root can edit.*"cloud-init"/,
      );
    });
  });

  describe("refuses, by name and pointing to cloud-init,", () => {
    /** pvcreate wants a block device, so this is the label that it would write in the second sector. */
    function lvmVolume() {
      const label = Buffer.alloc(512);
      label.write("LABELONE\x01");
      label.write(`\x20\0\0\0LVM2 001${"a".repeat(32)}`, 20);
      let crc = 0xf597a6cf;
      for (const byte of label.subarray(20)) {
        crc ^= byte;
        for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
      }
      label.writeUInt32LE(crc >>> 0, 16);
      const path = join(scratchFolder(), "lvm");
      writeFileSync(path, Buffer.concat([Buffer.alloc(512), label]));
      return partitioned("gpt", [filesystem("mkfs.ext4", "mkdir grub"), path]);
    }

    function made(command: string) {
      const folder = scratchFolder();
      sh(`truncate -s 16M image; ${command}`, folder);
      return join(folder, "image");
    }

    const luks = "printf 'LUKS\\272\\276\\000\\001' | dd of=image conv=notrunc";
    const cases: [string, () => string, RegExp][] = [
      ["LVM", lvmVolume, /partition 1 \(ext4\) has no Linux system; partition 2 holds LVM/],
      ["encryption", () => partitioned("dos", [made(luks)]), /partition 1 holds LUKS encryption/],
      ["another filesystem", () => made("mkfs.minix image"), /the whole disk holds minix/],
      ["an empty disk", () => made("true"), /holds nothing recognizable/],
      ["two systems", () => partitioned("gpt", [ext4, ext4]), /each of partition 1 and partition 2/],
    ];
    for (const [what, image, reason] of cases) {
      it(what, () =>
        assert.rejects(seed(image(), SETTINGS), new RegExp(`${reason.source}.*seed: "cloud-init"`)),
      );
    }
  });

  it("names the programs that are missing, and needs none for cloud-init", () =>
    withEnv({ PATH: scratchFolder() }, () => {
      assert.throws(
        () => requireSeedTools({ seed: true }),
        /needs qemu-img, qemu-nbd .*apt install qemu-utils\)/,
      );
      requireSeedTools({});
    }));
});
