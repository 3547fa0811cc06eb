/** Waits, with the tiny guest on a host that is reached over TLS. Those for cloud-init itself are in tests/boot. */
import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { run } from "../../support/child-process";
import { assertSettled, IDLE, useDomains } from "../../support/domains";
import { Guest } from "../../support/guest";
import { useEmptyCache } from "../../support/images";
import { labSetting } from "../../support/scratch";

const TOKEN = "tangerine-4711";

/** The next boot prints a secret, and brings its NIC up without asking for a lease. */
const BREAK_NEXT_BOOT = `
sed -i -e '/udhcpc/d' -e '2a printf "\\\\033[31mno network\\\\033[0m with ${TOKEN}\\\\n" >/dev/ttyS0' /etc/start.sh
sync`;

describe("the wait for a guest that was restarted", () => {
  useEmptyCache();
  const newVm = useDomains();
  const virsh = (...words: string[]) => run("virsh", "-c", labSetting("LAB_LIBVIRT_OTHER_URI"), ...words);
  const lease = () => virsh("net-dhcp-leases", "default", "--mac", vm.outputs.macs[0]);
  let vm, args, guest: Guest, address: string, oldLease: string, error: string;

  before(async () => {
    vm = newVm();
    args = {
      ...IDLE,
      uri: labSetting("LAB_LIBVIRT_TLS_URI"),
      memoryMiB: 192,
      seed: "cloud-init",
      files: [{ path: "/etc/app.conf", content: pulumi.secret(`login = "${TOKEN}"\n`) }],
      waitFor: "address",
      disks: [{ image: labSetting("LAB_TINY_IMAGE") }],
      nics: [{ network: "default" }],
    };
    await vm.up(args);
    guest = new Guest(vm.id, labSetting("LAB_LIBVIRT_OTHER_URI"));
    [address, oldLease] = [vm.outputs.ipAddress, await lease()];
    await guest.waitForAgent();
    await guest.run(BREAK_NEXT_BOOT);
    args.memoryMiB = 200;
    error = await vm.timeOut(args, /guest agent: none/).then(String, ({ message }) => message);
  });

  it("does not take the lease of the boot before", async () => {
    assert.match(error, new RegExp(`^Gave up after .* DHCP leases: ${address} from an earlier boot;`));
    assert.equal(await lease(), oldLease);
  });

  it("shows the end of the serial console without its secrets, and keeps it out of state", () => {
    assert.match(error, /\nThe end of the serial console:\n(.*\n)* {2}no network with \[secret\]$/m);
    assert.ok(!(error + vm.transcript).includes(TOKEN));
    assert.doesNotMatch(JSON.stringify(vm.state), /no network/);
  });

  it("suggests a NoCloud drive", () => assert.match(error, /datasource: "nocloud"/));

  it("does not take that lease in the next run either, when the console is free again", async () => {
    await guest.run("ping -c1 -W1 ff02::1%eth0 || :");
    await assert.rejects(
      vm.timeOut(args, /waiting for an address/),
      /from an earlier boot;[^]*The serial console printed nothing during the wait/,
    );
  });

  it("ends once the guest has renewed its lease", async () => {
    await guest.run("udhcpc -q -i eth0 -s /bin/true");
    await vm.up(args);
    assert.equal(vm.outputs.ipAddress, address);
    assert.notEqual(await lease(), oldLease);
    await assertSettled(vm, args);
  });

  it("says at once that the image has no cloud-init to wait for", async () => {
    await assert.rejects(
      vm.up({ ...args, waitFor: "cloud-init" }),
      /^Error: waitFor: the image has no cloud-init/,
    );
  });

  it("takes the lease that a guest had when it was saved", async () => {
    await vm.up(args);
    await virsh("managedsave", vm.id);
    await vm.refresh();
    await vm.up(args);
    assert.deepEqual(
      [vm.outputs.ipAddress, await virsh("domstate", "--reason", vm.id)],
      [address, "running (restored)"],
    );
  });

  it("takes no lease from a guest that someone else started, until it has sent a packet", async () => {
    await virsh("destroy", vm.id);
    await virsh("start", "--paused", vm.id);
    await virsh("domif-setlink", vm.id, vm.outputs.macs[0], "down");
    await virsh("resume", vm.id);
    await vm.up({ ...args, waitFor: "running" });
    await assert.rejects(vm.timeOut(args, /waiting for an address/), /from an earlier boot/);
  });
});
