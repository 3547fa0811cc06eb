import assert from "node:assert/strict";
import { BOOT_TIMEOUT_MS } from "../support/guest";
import { SeededGuest } from "./seeded";

describe("a guest seeded by a config drive", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  let seeded: SeededGuest;

  const args = (content: string) =>
    seeded.args({
      hostname: "web.example.org",
      user: "deploy",
      files: [{ path: "/home/deploy/token", content, mode: "0640", owner: "deploy:deploy" }],
      saltMinion: { master: "salt.example.org", install: false },
      cloudInit: {
        userData: { runcmd: ["echo ran >>/var/first-boots"], salt_minion: { conf: { master_port: 4606 } } },
        networkData: {
          links: [{ id: "lan", type: "phy" }],
          networks: [
            { id: "lan", link: "lan", type: "ipv4", ip_address: seeded.address, netmask: "255.255.255.0" },
          ],
        },
      },
    });

  const minion = { master: "salt.example.org", id: "web.example.org", master_port: 4606 };

  before(async () => {
    seeded = new SeededGuest(1);
    await seeded.vm.up(args("sésame\n"));
    assert.match((await seeded.guest.waitForCloudInit()).datasource, /ConfigDrive/);
  });
  after(() => seeded?.vm.destroy());

  it("takes the key at its static address, and has its hostname and file", async () => {
    const shown = await seeded.ssh(
      "deploy",
      "hostname -f; cat token; stat -c '%a %U:%G' token; stat -c %U .",
    );
    assert.deepEqual(shown, ["web.example.org", "sésame", "640 deploy:deploy", "deploy"]);
  });

  it("has the minion's configuration and key, with no package source", () => seeded.assertMinion(minion));

  it("runs its first-boot modules again after a reseed, and keeps its disk and its minion's key", async () => {
    const { id, outputs } = seeded.vm;
    await assert.rejects(seeded.vm.preview(args("changed\n")), /onSeedChange/);
    await seeded.vm.up({ ...args("changed\n"), onSeedChange: "reseed" });
    await seeded.guest.waitForCloudInit();

    assert.equal(await seeded.guest.run("cat /home/deploy/token /var/first-boots"), "changed\nran\nran");
    assert.deepEqual([seeded.vm.id, seeded.vm.outputs.minionPublicKey], [id, outputs.minionPublicKey]);
    await seeded.assertMinion(minion);
  });
});
