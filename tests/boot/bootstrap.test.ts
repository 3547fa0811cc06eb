/** Runs what Bootstrap gives the command plugin over real SSH, in a real guest. OpenSSH stands in for the plugin. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createPublicKey, generateKeyPairSync } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { LibvirtDomain } from "../../sdk";
import { runBootstrap } from "../support/bootstrap";
import { execFile, outputOf } from "../support/child-process";
import { BOOT_TIMEOUT_MS, Guest } from "../support/guest";
import { labSetting, scratchFolder } from "../support/scratch";
import { Subject } from "../support/subject";

const SSH_COULD_NOT_CONNECT = 255;

async function overSsh({ connection, create, stdin }) {
  const folder = scratchFolder();
  const [key, askpass] = [join(folder, "key"), join(folder, "askpass")];
  writeFileSync(key, connection.privateKey ?? "", { mode: 0o600 });
  writeFileSync(askpass, '#!/bin/sh\nprintf "%s\\n" "$PASSWORD"\n', { mode: 0o700 });
  const env = {
    PATH: process.env.PATH,
    SSH_ASKPASS: askpass,
    SSH_ASKPASS_REQUIRE: "force",
    PASSWORD: connection.password,
  };
  const options = [
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
    "LogLevel=ERROR",
    // The default key exchange takes seconds under emulation.
    "KexAlgorithms=curve25519-sha256",
    connection.privateKey ? `IdentityFile=${key}` : "PubkeyAuthentication=no",
  ].flatMap((option) => ["-o", option]);
  const login = [
    "-F",
    "none",
    ...options,
    "-p",
    `${connection.port}`,
    "-l",
    connection.user,
    connection.host,
  ];
  for (let dials = 1; ; dials++) {
    const ssh = spawn("ssh", [...login, create], { env });
    ssh.stdin.on("error", () => undefined).end(stdin);
    const { stdout, stderr, status } = await outputOf(ssh, BOOT_TIMEOUT_MS / 1000);
    if (status === 0) return stdout;
    if (status !== SSH_COULD_NOT_CONNECT || dials > connection.dialErrorLimit)
      throw new Error(`status ${status}: ${stderr}`);
    await sleep(connection.perDialTimeout * 1000);
  }
}

describe("Bootstrap, in a guest", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  const awkward = `it's "$(touch /tmp/injected)" \`id\` \\n; é`;
  const password = `pa$$ 'w"ord`;
  const vm = new Subject(LibvirtDomain);
  let guest: Guest;
  let privateKey: string;

  const bootstrap = (args) =>
    runBootstrap({ connection: vm.outputs.connection, user: "debian", privateKey, ...args }, overSsh);
  /** Asking cloud-init costs seconds under emulation, so only the tests about it do. */
  const quickly = (args) => bootstrap({ waitForCloudInit: false, ...args });

  before(async () => {
    const file = join(scratchFolder(), "key");
    await execFile("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", file]);
    privateKey = readFileSync(file, "utf8");
    await vm.up(
      {
        memoryMiB: 512,
        disks: [{ name: "root", image: labSetting("LAB_GUEST_IMAGE") }],
        nics: [{ network: "default" }],
        sshKeys: [readFileSync(`${file}.pub`, "utf8")],
        waitFor: "address",
        shutdownTimeoutSeconds: 0,
        cloudInit: {
          userData: {
            ssh_pwauth: true,
            ssh_genkeytypes: ["ed25519"],
            runcmd: ["echo last > /run/from-cloud-init"],
          },
        },
      },
      { customTimeouts: { create: "14m" } },
    );
    guest = new Guest(vm.id);
  });

  after(() => vm.destroy());

  it("waits for SSH and cloud-init, then runs the script as root with its values intact", async () => {
    const script = 'cat /run/from-cloud-init; id -u; cat; printf "%s\\n" "$VALUE"; test ! -e /tmp/injected';
    const { stdout } = await bootstrap({ script, environment: { VALUE: awkward } });
    assert.equal(stdout, `last\n0\n${awkward}\n`);
  });

  it("stops at a failing line, and leaves no script behind", async () => {
    await assert.rejects(
      quickly({ script: "echo why >&2\n(exit 7)\ntouch /tmp/went-on" }),
      /status 7: [^]*why/,
    );
    assert.equal(
      await guest.run("find /var/lib/pulumi-private-cloud /tmp -name 'script.*' -o -name went-on"),
      "",
    );
  });

  it("installs, configures and starts a minion, and keeps its key on the next run", async () => {
    // The guest has no way out, so a service that only sleeps stands in for Salt.
    const install = String.raw`
      printf '#!/bin/sh\nexec sleep infinity\n' >/usr/bin/salt-minion; chmod +x /usr/bin/salt-minion
      printf '[Service]\nExecStart=/usr/bin/salt-minion\n' >/etc/systemd/system/salt-minion.service
      echo ran >>/run/installs`;
    const saltMinion = { master: "salt.example", install, config: { grains: { note: awkward } } };
    const { minionPublicKey, stdout } = await quickly({
      saltMinion,
      script: "systemctl is-active salt-minion",
    });
    assert.match(stdout, /\nactive\n$/);
    const key = await guest.read("/etc/salt/pki/minion/minion.pem");
    assert.equal(minionPublicKey, createPublicKey(key).export({ type: "spki", format: "pem" }));
    const id = await guest.run("uname -n");
    assert.deepEqual(parse(await guest.read("/etc/salt/minion")), {
      master: "salt.example",
      id,
      grains: { note: awkward },
    });

    assert.equal(
      (await quickly({ saltMinion: { ...saltMinion, id: "web" } })).minionPublicKey,
      minionPublicKey,
    );
    assert.equal(parse(await guest.read("/etc/salt/minion")).id, "web");
    assert.equal(
      await guest.run("cat /run/installs; stat -c %a /etc/salt/pki/minion/minion.pem"),
      "ran\n400",
    );
  });

  it("runs nothing when only the way in changes, and still knows the minion's key", async () => {
    const update = (command) => overSsh({ ...command, create: command.update });
    const args = {
      connection: vm.outputs.connection,
      user: "debian",
      privateKey,
      script: "touch /tmp/again",
    };
    await runBootstrap(args, update);
    const { minionPublicKey } = await runBootstrap({ ...args, saltMinion: { master: "salt" } }, update);
    assert.equal(minionPublicKey, await guest.read("/etc/salt/pki/minion/minion.pub"));
    assert.equal(await guest.run("find /tmp -name again"), "");
  });

  it("logs in and passes sudo with a password, and puts neither it nor a given key on a command line", async () => {
    const base64 = Buffer.from(`ops:${password}\n`).toString("base64");
    await guest.run(`useradd -m -s /bin/bash -G sudo ops; echo ${base64} | base64 -d | chpasswd -c SHA256`);
    const pair = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const minionKey = pair.privateKey.export({ type: "pkcs1", format: "pem" }).toString();
    const { stdout, minionPublicKey } = await quickly({
      user: "ops",
      privateKey: undefined,
      password,
      saltMinion: { master: "salt", privateKey: minionKey, install: false },
      script: "#!/bin/bash\nid -u; cat /proc/[0-9]*/cmdline; env; true",
    });
    assert.equal(minionPublicKey, pair.publicKey.export({ type: "spki", format: "pem" }));
    assert.match(stdout, /\n0\n[^]*sudo\0-k\0-S/);
    assert.ok(!stdout.includes(password) && !stdout.includes(minionKey.split("\n")[3]));
  });

  it("says so when the user cannot become root", async () => {
    await guest.run("gpasswd -d ops sudo");
    const asOps = { user: "ops", privateKey: undefined, password, script: "true" };
    await assert.rejects(quickly(asOps), /This user cannot become root/);
  });

  it("stops if cloud-init failed", async () => {
    await guest.run(
      String.raw`sed -i 's/"errors": \[\]/"errors": ["no such package"]/' /run/cloud-init/status.json`,
    );
    await assert.rejects(bootstrap({ script: "true" }), /no such package[^]*cloud-init failed/);
  });
});
