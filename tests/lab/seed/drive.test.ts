import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { schemaOf } from "../../../provider/lifecycle/fields";
import { seedFields } from "../../../provider/seed";
import { execFileSync } from "../../support/child-process";
import { KEY } from "./disks";
import { MACS, useCloudInit } from "./readers";

const GENERATED = { sshKeys: [KEY], files: [{ path: "/etc/ours", content: "no", mode: "600" }] };
const OUR_FILE = { path: "/etc/ours", content: "no", permissions: "0600" };

const labelOf = (iso: string) =>
  execFileSync("blkid", ["-p", "-s", "LABEL", "-o", "value", iso], { encoding: "utf8" }).trim();

describe("a drive, as cloud-init reads it", () => {
  const { read, loadYaml } = useCloudInit();

  it("is a config drive with the VM's identity, and leaves the network to DHCP", async () => {
    const { iso, meta, network, config } = await read({ hostname: "web.example.org" });
    assert.equal(labelOf(iso), "config-2");
    assert.deepEqual([meta.name, meta["local-hostname"]], ["web", "web.example.org"]);
    assert.deepEqual([network, config], [null, {}]);
  });

  it("has an instance id that changes only with a reseed, and is not the VM's UUID", async () => {
    const [vm, reseed] = [randomUUID(), randomUUID()];
    for (const datasource of ["configdrive", "nocloud"] as const) {
      const idFor = async (id: string) => (await read({ cloudInit: { datasource } }, id)).meta["instance-id"];
      const first = z.uuid().parse(await idFor(vm));
      assert.equal(await idFor(vm), first);
      assert.equal(new Set([vm, first, await idFor(reseed)]).size, 3);
    }
  });

  it("carries metadata, vendor data, and network data whose links find their NICs by position", async () => {
    const links = [
      { id: "a", type: "phy" },
      { id: "b", type: "phy" },
      { id: "c", type: "phy", name: "ens9" },
    ];
    const networks = [{ id: "n", link: "b", type: "ipv4", ip_address: "10.0.0.5", netmask: "255.0.0.0" }];
    const { meta, vendor, network } = await read({
      cloudInit: {
        metaData: { meta: { role: "db" } },
        vendorData: { timezone: "UTC" },
        networkData: { links, networks },
      },
    });
    assert.deepEqual(
      [meta["local-hostname"], meta.meta, vendor],
      ["web", { role: "db" }, { timezone: "UTC" }],
    );
    assert.deepEqual(
      network.config.map(({ name, subnets }) => [name, subnets[0]?.address]),
      [
        ["eth0", undefined],
        ["eth1", "10.0.0.5"],
        ["ens9", undefined],
      ],
    );
  });

  it("is a NoCloud drive on request", async () => {
    const networkConfig = { version: 2, ethernets: { eth0: { match: { macaddress: MACS[0] } } } };
    const found = await read({
      ...GENERATED,
      cloudInit: { datasource: "nocloud", networkConfig, vendorData: "#cloud-config\na: 1" },
    });
    assert.equal(labelOf(found.iso), "cidata");
    assert.equal(found.meta["local-hostname"], "web");
    assert.deepEqual(
      [found.network, found.vendor, found.config.write_files],
      [networkConfig, { a: 1 }, [OUR_FILE]],
    );
  });

  it("holds generated settings that pass cloud-init's schema", async () => {
    const files = [{ path: "/home/deploy/a", content: "", owner: "deploy:deploy" }];
    const { schemaProblem, account } = await read({
      user: "deploy",
      sshKeys: [KEY],
      files,
      saltMinion: { master: ["a", "b"] },
    });
    assert.deepEqual([schemaProblem, account], [null, "deploy"]);
  });

  it("holds the generated settings alone when cloudInit is disabled", async () => {
    const { config } = await read({
      ...GENERATED,
      cloudInit: { enabled: false, userData: { timezone: "UTC" } },
    });
    assert.deepEqual(config, { ssh_authorized_keys: [KEY], write_files: [OUR_FILE] });
  });

  it("does not undo a qemu-nbd seed: it has the same hostname, and no keys of its own", async () => {
    const { config, meta } = await read({
      ...GENERATED,
      seed: true,
      hostname: "db.example.org",
      cloudInit: { userData: { timezone: "UTC" } },
    });
    assert.deepEqual(
      [config, meta["local-hostname"], meta.public_keys],
      [{ timezone: "UTC" }, "db.example.org", undefined],
    );
  });

  it("holds only the user's own data when seed is false", async () => {
    const { config, meta } = await read({
      ...GENERATED,
      seed: false,
      hostname: "db",
      cloudInit: { userData: { a: 1 } },
    });
    assert.deepEqual([config, meta["local-hostname"]], [{ a: 1 }, undefined]);
  });

  describe("keeps the generated keys and files beside the user's own lists", () => {
    const own = {
      users: [{ name: "ann" }],
      ssh_authorized_keys: ["theirs"],
      write_files: [{ path: "/etc/theirs", content: "é" }],
    };
    const yaml = `#cloud-config\n${JSON.stringify(own)}\n`;
    const message = `Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b\nContent-Type: text/cloud-config\nContent-Transfer-Encoding: base64\n\n${Buffer.from(yaml).toString("base64")}\n--b--\n`;
    const forms = {
      "in an object": own,
      "in text": yaml,
      "in text saved on Windows": `\uFEFF${yaml.replaceAll("\n", "\r\n")}`,
      "in a Jinja template": `## template: jinja\n${yaml}`,
      "in a MIME message": message,
      "in a MIME message saved on Windows": `\uFEFF${message.replaceAll("\n", "\r\n")}`,
    };
    for (const [form, userData] of Object.entries(forms)) {
      it(form, async () => {
        const { config, account } = await read({ ...GENERATED, cloudInit: { userData } });
        assert.equal(account, "debian");
        assert.deepEqual(config, {
          users: ["default", ...own.users],
          ssh_authorized_keys: [KEY, "theirs"],
          write_files: [OUR_FILE, ...own.write_files],
        });
      });
    }
  });

  describe("keeps the image's default account for the keys, beside users", () => {
    const forms = {
      "in a map": { deploy: { shell: "/bin/bash" } },
      "in a map of switches": { deploy: true, nobody: false },
      "in one line": "deploy",
      "in a list of lists": [["deploy"]],
    };
    for (const [form, users] of Object.entries(forms)) {
      it(form, async () => {
        const yaml = `#cloud-config\n${JSON.stringify({ users }, null, 1)}\n`;
        const message = `Content-Type: text/cloud-config\nMIME-Version: 1.0\n\n${yaml}`;
        for (const userData of [{ users }, yaml, `## template: jinja\n${yaml}`, message]) {
          const { account, accounts } = await read({ sshKeys: [KEY], cloudInit: { userData } });
          assert.deepEqual([account, accounts], ["debian", ["debian", "deploy"]], JSON.stringify(userData));
          const named = await read({ sshKeys: [KEY], user: "ann", cloudInit: { userData } });
          assert.deepEqual([named.account, named.accounts], ["ann", ["ann", "deploy"]]);
        }
      });
    }

    it("that are null", async () => {
      assert.equal(
        (await read({ sshKeys: [KEY], cloudInit: { userData: { users: null } } })).account,
        "debian",
      );
    });
  });

  it("lets the user's values win over generated ones, and merges maps", async () => {
    const own = { user: { shell: "/bin/zsh" }, disable_root: true };
    for (const userData of [own, `#cloud-config\n${JSON.stringify(own)}`]) {
      const { config } = await read({ user: "root", cloudInit: { userData } });
      assert.deepEqual(config, { user: { name: "root", shell: "/bin/zsh" }, disable_root: true });
    }
  });

  it("passes text on byte for byte, alone or beside generated settings", async () => {
    const script = "#!/bin/sh\r\necho 'é 🦆'  \n--\n\n\tno final line end";
    const alone = await read({ cloudInit: { userData: script } });
    assert.equal(readFileSync(join(alone.files, "openstack/latest/user_data"), "utf8"), script);
    const beside = await read({ ...GENERATED, cloudInit: { userData: script } });
    assert.deepEqual([beside.parts[0], beside.config.write_files], [script, [OUR_FILE]]);
  });

  it("runs a script and renders a template that were saved on Windows", async () => {
    const script = await read({ cloudInit: { userData: "\uFEFF#!/bin/sh\r\ntrue\r\n" } });
    assert.deepEqual(script.scripts, ["#!/bin/sh\ntrue\n"]);
    const template = await read({
      cloudInit: { userData: "\uFEFF## template: jinja\r\n#cloud-config\r\na: {{ v1.local_hostname }}\r\n" },
    });
    assert.deepEqual(template.config, { a: "rendered" });
  });

  it("is not mistaken for a MIME message when it mentions one", async () => {
    const mail = "MIME-Version: 1.0 é";
    for (const userData of [{ mail }, `#cloud-config\nmail: "${mail}"`]) {
      assert.deepEqual((await read({ cloudInit: { userData } })).config, { mail });
    }
  });

  if (process.env.OUTSIDE_INPUTS) {
    const folder = join(process.env.OUTSIDE_INPUTS, "cloud-init");
    for (const name of readdirSync(folder)) {
      it(`keeps every value of cloud-init's own ${name}`, async () => {
        const text = readFileSync(join(folder, name), "utf8");
        const values = await loadYaml(text);
        schemaOf(seedFields).parse({ cloudInit: { userData: text } });
        assert.deepEqual((await read({ cloudInit: { userData: text } })).config, values);
        const merged = (await read({ ...GENERATED, cloudInit: { userData: text } })).config;
        const expected = {
          ...values,
          ssh_authorized_keys: [KEY],
          write_files: [OUR_FILE, ...(values.write_files ?? [])],
        };
        assert.deepEqual(merged, { ...expected, users: ["default"] });
        assert.deepEqual((await read({ ...GENERATED, cloudInit: { userData: values } })).config, expected);
      });
    }
  }
});
