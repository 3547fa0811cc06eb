import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { minionKeyFor } from "../../../provider/seed";
import { execFileSync, spawnSync } from "../../support/child-process";
import { labSetting, scratchFolder } from "../../support/scratch";
import { filesystem, inDisk, seed, sh } from "./disks";
import { useCloudInit } from "./readers";

/** Loads a minion's files, and has the key pair prove itself as it would to a master. */
const LOAD = `
import json, sys, salt.config, salt.crypt
folder, keys = sys.argv[1], sys.argv[1] + "/pki/minion"
private, public = salt.crypt.PrivateKey.from_file(keys + "/minion.pem"), salt.crypt.PublicKey.from_file(keys + "/minion.pub")
assert private.decrypt(public.encrypt(b"token")) == b"token"
options = salt.config.minion_config(folder + "/minion")
print(json.dumps({key: options[key] for key in ("master", "id", "master_port", "grains")}))`;

const loadedBySalt = (folder: string) =>
  JSON.parse(execFileSync(labSetting("LAB_SALT_PYTHON"), ["-c", LOAD, folder], { encoding: "utf8" }));

function write(path: string, content: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: 0o755 });
}

const grains = { backup: "no", mode: "0644", mac: "52:54:00:12:34:56", size: "1e3", city: "Köln" };
const config = { master_port: 4606, grains };

describe("a seeded Salt minion", () => {
  const { read } = useCloudInit();

  it("gets files that Salt loads, and no package is asked for, with install: false", async () => {
    const userData = { salt_minion: { conf: { master_port: 4706 } } };
    const found = await read({
      hostname: "web.example.org",
      saltMinion: { master: "10.0.0.1", config, install: false },
      cloudInit: { userData },
    });
    assert.deepEqual(Object.keys(found.config).sort(), ["runcmd", "write_files"]);
    const root = scratchFolder();
    for (const { path, content } of found.config.write_files) write(root + path, content);
    assert.deepEqual(loadedBySalt(`${root}/etc/salt`), {
      master: "10.0.0.1",
      id: "web.example.org",
      master_port: 4706,
      grains,
    });
    assert.equal(readFileSync(`${root}/etc/salt/pki/minion/minion.pub`, "utf8"), found.minionKey.publicKey);
  });

  it("gets files that Salt loads by qemu-nbd, with the key that was given", async () => {
    const privateKey = generateKeyPairSync("rsa", { modulusLength: 2048 })
      .privateKey.export({ type: "pkcs8", format: "pem" })
      .toString();
    const saltMinion = { master: ["a", "b"], id: "0123", config, privateKey, install: false };
    const folder = scratchFolder();
    const units = inDisk(
      await seed(filesystem("mkfs.ext4"), { saltMinion }),
      `cp -r etc/salt/. ${folder}; ls etc/systemd/system`,
    );
    assert.deepEqual(units, [""]);
    assert.deepEqual(loadedBySalt(folder), { master: ["a", "b"], id: "0123", ...config });
    assert.equal(
      readFileSync(`${folder}/pki/minion/minion.pub`, "utf8"),
      (await minionKeyFor({ saltMinion }))!.publicKey,
    );
  });

  it("takes in the user's own salt_minion section, whose module would look for a package too early", async () => {
    const own = { salt_minion: { conf: { master: "theirs", grains: { extra: 1 } } } };
    for (const userData of [own, `#cloud-config\n${JSON.stringify(own)}`]) {
      const found = await read({ saltMinion: { master: ["ours"], config }, cloudInit: { userData } });
      assert.deepEqual(Object.keys(found.config).sort(), ["runcmd", "write_files"]);
      assert.deepEqual(parse(found.config.write_files[0].content), {
        master: "theirs",
        id: "web",
        master_port: 4606,
        grains: { ...grains, extra: 1 },
      });
    }
  });

  it("adds its settings to a salt_minion section in a template", async () => {
    const userData =
      "## template: jinja\n#cloud-config\nsalt_minion:\n  conf: { id: {{ v1.local_hostname }} }";
    const found = await read({ saltMinion: { master: "ours" }, cloudInit: { userData } });
    assert.deepEqual(found.config.salt_minion.conf, { master: "ours", id: "rendered" });
    assert.equal(found.config.salt_minion.public_key, found.minionKey.publicKey);
  });

  describe("is installed in cloud-init's last stage, when services can start", () => {
    /** Runs the seed's commands as cloud-init does, with only these programs, and a few basic ones, on the path. */
    async function firstBoot(
      install: true | string,
      programs: Record<string, string>,
      runcmd: string[] = [],
    ) {
      const { config } = await read({
        saltMinion: { master: "m", install },
        cloudInit: { userData: { runcmd } },
      });
      assert.deepEqual(Object.keys(config).sort(), ["runcmd", "write_files"]);
      const [root, bin] = [scratchFolder(), scratchFolder()];
      for (const { path, content } of config.write_files) write(root + path, content);
      sh("for name in sh mktemp rm; do ln -s $(command -v $name) .; done", bin);
      for (const [name, script] of Object.entries(programs)) write(join(bin, name), `#!/bin/sh\n${script}`);
      const isolated = [`mount --bind ${root}/usr/local /usr/local; PATH="$0" exec sh -c "$1"`, bin];
      return spawnSync("unshare", ["--mount", "--net", "sh", "-ec", ...isolated, config.runcmd.join("\n")], {
        encoding: "utf8",
      });
    }

    it("by Salt's bootstrap script, told not to start the minion", async () => {
      const curl = `while [ "$1" != -o ]; do shift; done; echo "echo $3 \\$*" >"$2"`;
      const { stdout, status } = await firstBoot(true, { curl });
      assert.match(stdout, /^https:\S+\/bootstrap-salt.sh -X stable\n$/);
      assert.equal(status, 0);
    });

    it("by the user's own script, whose failure is reported once the user's commands have run", async () => {
      const { stdout, stderr, status } = await firstBoot("\uFEFFecho '100% \"$mine\"'\r\nexit 3\r\n", {}, [
        "echo next",
      ]);
      assert.deepEqual([stdout, stderr, status], ['100% "$mine"\nnext\n', "saltMinion.install failed\n", 1]);
    });

    it("by a package that has a configuration of its own, and leaves the seeded one", async () => {
      const folder = scratchFolder();
      write(
        `${folder}/deb/DEBIAN/control`,
        "Package: salt\nVersion: 0\nArchitecture: all\nMaintainer: none\nDescription: none\n",
      );
      write(`${folder}/deb/DEBIAN/conffiles`, "/etc/salt/minion\n");
      write(`${folder}/deb/etc/salt/minion`, "the package's");
      write(`${folder}/root/etc/salt/minion`, "seeded");
      const install = `export PATH=/usr/sbin:/usr/bin; cd ${folder}; dpkg-deb -Znone --build deb salt.deb
        dpkg --root=${folder}/root --log=${folder}/log --install salt.deb`;
      const { status, stderr } = await firstBoot(install, {});
      assert.equal(status, 0, stderr);
      assert.equal(readFileSync(`${folder}/root/etc/salt/minion`, "utf8"), "seeded");
    });

    it("unless it is there already", async () => {
      const { stdout, status } = await firstBoot("echo installing", { "salt-minion": "", systemctl: "" });
      assert.deepEqual([stdout, status], ["", 0]);
    });
  });
});
