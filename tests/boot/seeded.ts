/** A full guest with a seed, and what must be true of it whichever way the seed went in. */
import assert from "node:assert/strict";
import { createPublicKey, randomInt } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { LibvirtDomain, type LibvirtDomainArgs } from "../../sdk";
import { execFile, execFileSync } from "../support/child-process";
import { Guest } from "../support/guest";
import { labSetting, scratchFolder } from "../support/scratch";
import { Subject } from "../support/subject";

/** Installs and starts a stand-in for Salt, as Debian's packages do. Its service keeps the configuration that it started with. */
export const INSTALL_STAND_IN = `
set -e
mkdir -p /tmp/salt/DEBIAN /tmp/salt/usr/bin /tmp/salt/lib/systemd/system
cd /tmp/salt
printf 'Package: salt-minion\\nVersion: 0\\nArchitecture: all\\nMaintainer: none\\nDescription: stand-in\\n' >DEBIAN/control
printf '#!/bin/sh\\ncp /etc/salt/minion /run/minion-started-with\\n' >usr/bin/salt-minion
printf '[Service]\\nType=oneshot\\nExecStart=/usr/bin/salt-minion\\n[Install]\\nWantedBy=multi-user.target\\n' >lib/systemd/system/salt-minion.service
chmod +x usr/bin/salt-minion
dpkg-deb -Znone --build . ../salt.deb
dpkg --install ../salt.deb
systemctl start salt-minion
`;

export class SeededGuest {
  readonly vm = new Subject(LibvirtDomain);
  /** Below the range that the lab's network leases. */
  readonly address: string;
  private readonly sshKey = join(scratchFolder(), "key");

  /** @param block A digit that no other test file uses, so that their static addresses differ. */
  constructor(block: number) {
    this.address = `192.168.77.${block}${randomInt(10)}`;
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", this.sshKey]);
  }

  get guest() {
    return new Guest(this.vm.id);
  }

  args(more: LibvirtDomainArgs): LibvirtDomainArgs {
    return {
      memoryMiB: 512,
      disks: [{ name: "system", image: labSetting("LAB_GUEST_IMAGE") }],
      nics: [{ network: "default" }],
      sshKeys: [readFileSync(`${this.sshKey}.pub`, "utf8")],
      ...more,
    };
  }

  /** Logs in at the static address with the seeded key, and returns the lines that the script prints. */
  async ssh(user: string, script: string) {
    const options = [
      "BatchMode=yes",
      "IdentitiesOnly=yes",
      "StrictHostKeyChecking=no",
      "UserKnownHostsFile=/dev/null",
    ];
    const args = [
      "-F",
      "none",
      "-i",
      this.sshKey,
      ...options.map((option) => `-o${option}`),
      `${user}@${this.address}`,
      script,
    ];
    return (await execFile("ssh", args)).stdout.trimEnd().split("\n");
  }

  /** The guest has this configuration, and the private half of the key that the stack was given. */
  async assertMinion(config: object) {
    assert.deepEqual(parse(await this.guest.read("/etc/salt/minion")), config);
    const key = createPublicKey(await this.guest.read("/etc/salt/pki/minion/minion.pem"));
    assert.equal(key.export({ type: "spki", format: "pem" }), this.vm.outputs.minionPublicKey);
    assert.doesNotMatch(this.vm.transcript, /PRIVATE KEY/);
  }

  async assertMinionStarted() {
    const started = await this.guest.run(
      "for _ in $(seq 200); do [ -s /run/minion-started-with ] && break; sleep 1; done; cat /run/minion-started-with",
    );
    assert.equal(`${started}\n`, await this.guest.read("/etc/salt/minion"));
  }
}
