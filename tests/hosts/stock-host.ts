/** The lab's Debian 13 host. The first test that needs it boots it, and it runs until the lab stops. */
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LibvirtDomain, type LibvirtDomainArgs } from "../../sdk";
import { execFile, run } from "../support/child-process";
import { labSetting } from "../support/scratch";
import { Subject } from "../support/subject";
import { virshAt } from "../support/virsh";

/** For any one step. A VM in the host is emulated twice over. */
export const STEP_SECONDS = 30 * 60;
export const PATIENT = { customTimeouts: { create: "30m", update: "30m", delete: "30m" } };

export const MINION_ID = "stock-host";
/** A disk of the host's with nothing on it. */
export const SPARE_DISK = "/dev/vdb";

const FOLDER = join(labSetting("LAB_STATE"), "stock-host");
const [KEY, SSH] = [join(FOLDER, "key"), join(FOLDER, "ssh")];

/** `deploy` is in the group `libvirt` and has no other rights. */
export const uri = `qemu+ssh://deploy@stock-host/system?command=${SSH}`;

export const virsh = (...words: string[]) => virshAt(uri, ...words);

/** Runs a shell script on the host, and returns what it prints. It stops at a failure. */
export async function asRoot(script: string) {
  const running = execFile(SSH, ["root@stock-host", `set -e; ${script}`], { timeout: STEP_SECONDS * 1000 });
  return (await running).stdout.trim();
}

function hostArgs(publicKey: string): LibvirtDomainArgs {
  const image = labSetting("LAB_STOCK_HOST_DIR");
  // With KVM's modules loaded, the emulated kernel panics when libvirt probes QEMU.
  const options = "root=LABEL=root console=ttyS0 mitigations=off module_blacklist=kvm,kvm_amd,kvm_intel";
  return {
    name: "stock-host",
    type: "qemu",
    cpuMode: "custom",
    memoryMiB: 3072,
    disks: [
      { name: "system", image: join(image, "host.qcow2") },
      { name: "spare", sizeGiB: 4 },
    ],
    nics: [{ network: "default" }],
    console: { logPath: "/var/log/libvirt/stock-host-console.log" },
    extraXml: `<os><kernel>${image}/vmlinuz</kernel><initrd>${image}/initrd</initrd><cmdline>${options}</cmdline></os>`,
    user: "root",
    sshKeys: [publicKey],
    cloudInit: {
      userData: {
        users: ["default", { name: "deploy", groups: ["libvirt"], ssh_authorized_keys: [publicKey] }],
      },
    },
    saltMinion: {
      master: "192.168.77.1",
      id: MINION_ID,
      config: { enable_fqdns_grains: false },
      install: "DEBIAN_FRONTEND=noninteractive apt-get install --yes /opt/salt-minion.deb",
    },
    waitFor: "ssh",
  };
}

function writeSshCommand(address: string) {
  const settings = {
    HostName: address,
    IdentityFile: KEY,
    IdentityAgent: "none",
    UserKnownHostsFile: join(FOLDER, "known_hosts"),
    StrictHostKeyChecking: "accept-new",
    // A login takes seconds under emulation.
    ControlMaster: "auto",
    ControlPath: join(FOLDER, "%r"),
    ControlPersist: "30m",
  };
  const options = Object.entries(settings).map(([name, value]) => `-o${name}=${value}`);
  writeFileSync(SSH, `#!/bin/sh\nexec ssh -F none ${options.join(" ")} "$@"\n`, { mode: 0o755 });
}

async function boot() {
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER);
  await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY);
  const host = new Subject(LibvirtDomain);
  await host.up(hostArgs(readFileSync(`${KEY}.pub`, "utf8")), PATIENT);
  // The master accepts no key but this one.
  const accepted = join(labSetting("LAB_SALT_MASTER_DIR"), "pki/minions", MINION_ID);
  writeFileSync(accepted, host.outputs.minionPublicKey);
  writeSshCommand(host.outputs.ipAddress);
}

/**
 * What a VM or a pool could leave on the host, and what AppArmor has refused since the last call.
 * QEMU asks whether any block device is zoned, and Debian's profile refuses that to no effect.
 */
const LEFTOVERS = `
  virsh --quiet 'list --all --name; secret-list'
  virsh pool-list --all --name | grep -vx default || true
  find /var/lib/libvirt/images /var/lib/libvirt/qemu/nvram /var/lib/libvirt/swtpm -mindepth 1 2>/dev/null || true
  grep ^libvirt- /sys/kernel/security/apparmor/profiles || true
  lvs --noheadings
  dmesg --read-clear | grep 'apparmor="DENIED"' | grep -v /queue/zoned || true`;

const AS_INSTALLED = `
  virsh --quiet 'net-destroy default; net-autostart default --disable; pool-destroy default; pool-undefine default' || true`;

/** Gives the enclosing suite the host as it was installed, and fails if the suite leaves anything on it. */
export function useStockHost() {
  before(async () => {
    if (!existsSync(SSH)) await boot();
    await asRoot("systemctl is-system-running --wait || true");
  });
  // Added last, so that it runs after the suite's own clean-up.
  before(function () {
    this.test.parent.afterAll("leaves nothing on the host", async () => {
      const left = await asRoot(LEFTOVERS);
      await asRoot(AS_INSTALLED);
      assert.equal(left, "");
    });
  });
}
