import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { definedXml, disksIn, nicsIn, randomMac, STOPPED, useDomains } from "../../support/domains";
import { callInProcess } from "../../support/provider-process";
import { labSetting, scratchFolder, uniqueName } from "../../support/scratch";
import { virsh } from "../../support/virsh";
import { untilEvent } from "../../support/wait";

/** A way to libvirt on which the first definition that has `claim` waits for a second, so that neither run is first. */
async function uriWithTie(claim: string) {
  const path = join(scratchFolder(), "sock");
  const waiting: (() => void)[] = [];
  const server = createServer((client) => {
    const daemon = connect(new URL(labSetting("LIBVIRT_DEFAULT_URI")).searchParams.get("socket")!);
    daemon.on("error", () => client.destroy()).pipe(client);
    client.on("error", () => daemon.destroy()).on("close", () => daemon.destroy());
    client.on("data", (chunk) => {
      if (waiting.length === 2 || !chunk.includes("<domain") || !chunk.includes(claim))
        return void daemon.write(chunk);
      client.pause();
      waiting.push(() => daemon.write(chunk, () => client.resume()));
      if (waiting.length === 2) for (const send of waiting) send();
    });
  });
  await untilEvent("the proxy listens", server.listen(path).unref(), "listening");
  return `qemu:///system?socket=${path}`;
}

describe("two runs at once", () => {
  const newVm = useDomains();

  /** Returns the VM that won and the one that lost. */
  async function race(claim: string, vms, args: object[]) {
    const uri = await uriWithTie(claim);
    vms[1].intercept = (verb, values) => callInProcess(verb, values, new Promise(() => undefined));
    const ups = await Promise.allSettled(vms.map((vm, index) => vm.up({ ...STOPPED, ...args[index], uri })));
    vms[1].intercept = undefined;
    const refused = ups.filter((up) => up.status === "rejected");
    assert.equal(refused.length, 1, refused.map(({ reason }) => reason).join("\n"));
    assert.match(refused[0].reason.message, /is taken by the VM/);
    return ups[0].status === "fulfilled" ? vms : vms.toReversed();
  }

  it("give a MAC to one new VM, and leave nothing of the other", async () => {
    const [mac, prefix] = [randomMac(), uniqueName("race")];
    const args = [0, 1].map((n) => ({ name: `${prefix}-${n}`, nics: [{ network: "default", mac }] }));
    const [winner, loser] = await race(mac, [newVm(), newVm()], args);
    assert.equal(nicsIn(await definedXml(winner.id))[0].mac, mac);
    assert.equal(loser.state, undefined);
    const names = (await virsh("list", "--all", "--name")).split("\n");
    assert.deepEqual(
      names.filter((name) => name.startsWith(prefix)),
      [winner.outputs.name],
    );
  });

  it("give a volume to one VM that exists, and leave the other as it was", async () => {
    const volume = join(scratchFolder(), "shared.raw");
    writeFileSync(volume, Buffer.alloc(4096));
    const vms = [newVm(), newVm()];
    for (const vm of vms) await vm.up({ ...STOPPED, disks: [] });
    const args = { disks: [{ volume, format: "raw" }] };
    const [winner, loser] = await race(volume, vms, [args, args]);
    const pathsOf = async ({ id }) => disksIn(await definedXml(id)).map(({ path }) => path);
    assert.deepEqual([await pathsOf(winner), await pathsOf(loser)], [[volume], []]);
    assert.ok(existsSync(volume));
  });
});
