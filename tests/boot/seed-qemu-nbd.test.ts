import assert from "node:assert/strict";
import { BOOT_TIMEOUT_MS } from "../support/guest";
import { INSTALL_STAND_IN, SeededGuest } from "./seeded";

describe("a guest seeded by qemu-nbd, with cloud-init off", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  let seeded: SeededGuest;

  before(async () => {
    seeded = new SeededGuest(3);
    const args = seeded.args({
      seed: "qemu-nbd",
      hostname: "old.example.org",
      user: "deploy",
      files: [
        { path: "/etc/cloud/cloud-init.disabled", content: "" },
        {
          path: "/etc/network/interfaces.d/eth0",
          content: `auto eth0\niface eth0 inet static\n  address ${seeded.address}/24\n`,
        },
        { path: "/etc/app/token", content: "sésame\n", mode: "0600" },
      ],
      saltMinion: {
        master: "salt.example.org",
        config: { grains: { backup: "no" } },
        install: INSTALL_STAND_IN,
      },
    });
    await seeded.vm.up(args);
    await seeded.guest.waitForAgent();
    await seeded.guest.run("systemctl is-system-running --wait || { systemctl --failed; false; }");
  });
  after(() => seeded?.vm.destroy());

  it("takes the key of a new account at its static address, and has its hostname and file", async () => {
    const script =
      "hostname -f; sudo cat /etc/app/token; stat -c '%a %U' /etc/app/token; [ ! -e /var/lib/cloud/instance ]";
    assert.deepEqual(await seeded.ssh("deploy", script), ["old.example.org", "sésame", "600 root"]);
  });

  it("installs Salt at first boot, and starts it with the seeded configuration and key", async () => {
    await seeded.assertMinionStarted();
    await seeded.assertMinion({
      master: "salt.example.org",
      id: "old.example.org",
      grains: { backup: "no" },
    });
  });
});
