import assert from "node:assert/strict";
import { BOOT_TIMEOUT_MS } from "../support/guest";
import { until } from "../support/wait";
import { SeededGuest } from "./seeded";

describe("a guest with a static address on its NIC", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  let seeded: SeededGuest;
  afterEach(() => seeded?.vm.destroy());

  const nic = () => ({
    network: "default",
    ip: `${seeded.address}/24`,
    gateway: "192.168.77.1",
    dns: ["192.168.77.2"],
  });
  const SHOW = "ip -brief -4 address show scope global; ip route show default";
  const configured = () => new RegExp(`^eth\\d +UP +${seeded.address}/24 *\ndefault via 192.168.77.1 `, "m");
  const options = { customTimeouts: { create: "14m" } };

  it("gets it from cloud-init, and is waited for there with no agent", async () => {
    seeded = new SeededGuest(4);
    await seeded.vm.up(seeded.args({ nics: [nic()], guestAgent: false, waitFor: "ssh" }), options);
    assert.deepEqual(seeded.vm.outputs.addresses, [seeded.address]);
    // sshd answers a moment before cloud-init has given the account its key.
    const lines = await until(
      "the key opens the guest",
      () =>
        seeded
          .ssh("debian", `PATH=$PATH:/sbin; ${SHOW}; cat /etc/network/interfaces.d/*`)
          .catch(() => undefined),
      300,
    );
    assert.match(lines.join("\n"), configured());
    assert.match(lines.join("\n"), /dns-nameservers 192.168.77.2/);
  });

  it("gets it from the files that qemu-nbd writes, by ifupdown or by systemd-networkd", async () => {
    seeded = new SeededGuest(5);
    const files = [{ path: "/etc/cloud/cloud-init.disabled", content: "" }];
    await seeded.vm.up(seeded.args({ seed: "qemu-nbd", files, nics: [nic()], waitFor: "ssh" }), options);
    const { guest } = seeded;
    await guest.waitForAgent();
    assert.match(await guest.run(SHOW), configured());

    assert.equal(await guest.run(`ip address flush eth0; ${SHOW}`), "");
    await guest.run("systemctl start systemd-networkd; until ip route | grep -q default; do sleep 1; done");
    assert.match(await guest.run(SHOW), configured());
    assert.match(await guest.run("networkctl status eth0"), /DNS: 192.168.77.2/);
  });
});
