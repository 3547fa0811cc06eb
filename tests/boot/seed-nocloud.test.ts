import assert from "node:assert/strict";
import { BOOT_TIMEOUT_MS } from "../support/guest";
import { INSTALL_STAND_IN, SeededGuest } from "./seeded";

describe("a UEFI guest seeded by NoCloud, with user data saved on Windows", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  let seeded: SeededGuest;

  before(async () => {
    seeded = new SeededGuest(2);
    const lines = ["\uFEFF#cloud-config", "write_files:", "  - { path: /etc/theirs, content: thérs }", ""];
    await seeded.vm.up(
      seeded.args({
        firmware: "efi",
        hostname: "db",
        files: [{ path: "/etc/ours", content: "no\n" }],
        saltMinion: { master: "salt.example.org", install: INSTALL_STAND_IN },
        cloudInit: {
          datasource: "nocloud",
          userData: lines.join("\r\n"),
          networkConfig: { version: 2, ethernets: { eth0: { addresses: [`${seeded.address}/24`] } } },
        },
      }),
    );
    assert.match((await seeded.guest.waitForCloudInit()).datasource, /NoCloud/);
  });
  after(() => seeded?.vm.destroy());

  it("gives the key to the default user, and has both the generated file and the user's own", async () => {
    assert.deepEqual(await seeded.ssh("debian", "hostname; cat /etc/ours /etc/theirs"), [
      "db",
      "no",
      "thérs",
    ]);
  });

  it("installs Salt by the user's script, and starts it with the seeded configuration and key", async () => {
    await seeded.assertMinionStarted();
    await seeded.assertMinion({ master: "salt.example.org", id: "db" });
  });
});
