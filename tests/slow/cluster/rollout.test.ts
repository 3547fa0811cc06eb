import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readByte, writeByte } from "../../lab/snapshot/snapshots";
import { CliStack } from "../../support/cli";
import { disksIn, IDLE, liveXml, memoryMiBIn, runOf } from "../../support/domains";
import { localFile, rawImage } from "../../support/images";
import { labSetting, uniqueName } from "../../support/scratch";
import { virsh } from "../../support/virsh";
import { longestSilences } from "./client";
import { eventsDuring } from "./events";

const NODES = ["web1", "web2", "web3"];

function useCluster() {
  const domain = `${uniqueName("roll")}.test`;
  const cluster = {
    domain,
    vms: NODES.map((node) => `${node}.${domain}`),
    stack: undefined as never as CliStack,
    declare(args) {
      const all = { domain, nodes: Object.fromEntries(NODES.map((node) => [node, {}])), ...args };
      cluster.stack.write({
        "index.js": `const { LibvirtCluster } = require("pulumi-private-cloud");
          exports.inventory = new LibvirtCluster("infra", ${JSON.stringify(all)}).inventory;`,
      });
    },
  };
  before(async () => (cluster.stack = await CliStack.of({})));
  after(() => cluster.stack.destroy());
  return cluster;
}

const rollout = { maxUnavailable: 1 };

describe("a cluster of guests with a rollout", function () {
  this.timeout(900_000);
  const cluster = useCluster();

  it("is resized while a client that polls its three nodes never finds two down", async () => {
    const { stack, vms } = cluster;
    const defaults = {
      type: "qemu",
      seed: false,
      image: labSetting("LAB_TINY_IMAGE"),
      nics: [{ network: "default" }],
    };
    cluster.declare({ rollout, defaults: { ...defaults, memoryMiB: 192 } });
    assert.doesNotMatch(await stack.up(), /waiting its turn/);
    const { hosts } = (await stack.outputs()).inventory.all;

    cluster.declare({ rollout, defaults: { ...defaults, memoryMiB: 256 } });
    const addresses = vms.map((vm) => hosts[vm].ansible_host);
    const outages = (await longestSilences(addresses, stack.up)).sort((a, b) => a.from - b.from);
    for (const vm of vms) assert.equal(memoryMiBIn(await liveXml(vm)), 256);
    assert.ok(outages[0].to < outages[1].from && outages[1].to < outages[2].from, JSON.stringify(outages));
  });
});

describe("a cluster with a rollout", function () {
  this.timeout(900_000);
  const cluster = useCluster();
  const disks = [{ name: "system" }, { name: "data", sizeGiB: 0.01, persistent: true }];
  const defaults = { ...IDLE, waitFor: "running", disks, nics: [{ network: "default" }] };
  const dataPaths = () => Promise.all(cluster.vms.map(async (vm) => disksIn(await liveXml(vm))[1].path));
  const runs = () => Promise.all(cluster.vms.map(runOf));
  const [oldImage, image] = [1, 2].map((mib) => localFile(rawImage(mib * 2 ** 20)));

  async function assertOneAtATime(work: () => Promise<unknown>) {
    const events = await eventsDuring(cluster.domain, work);
    const order = [...new Set(events.map((event) => event.split(" ")[0]))];
    assert.deepEqual(order.toSorted(), NODES);
    assert.deepEqual(
      events,
      order.flatMap((node) => [`${node} Stopped`, `${node} Started`]),
    );
  }

  it("replaces one node at a time, from the run that adds the rollout, and keeps their persistent disks", async () => {
    const { stack, vms } = cluster;
    cluster.declare({ defaults: { ...defaults, image: oldImage } });
    await stack.up();
    const [paths, oldId] = [await dataPaths(), await virsh("domuuid", vms[0])];
    await virsh("destroy", vms[0]);
    await writeByte(paths[0], 7);
    await virsh("start", vms[0]);

    cluster.declare({ rollout, defaults: { ...defaults, image } });
    await assertOneAtATime(stack.up);
    assert.notEqual(await virsh("domuuid", vms[0]), oldId);
    assert.deepEqual(await dataPaths(), paths);
    await virsh("destroy", vms[0]);
    assert.equal(await readByte(paths[0]), 7);
    await virsh("start", vms[0]);
  });

  it("stops at the first node that fails, and tries that one first in the next run", async () => {
    const before = await runs();
    const touched = async () =>
      (await runs()).flatMap((run, index) => (run === before[index] ? [] : NODES[index]));
    cluster.declare({
      rollout,
      defaults: { ...defaults, image, nics: [{ network: "default", model: "no-such-card" }] },
    });
    await cluster.stack.failing("up", "--yes", "--skip-preview");
    const failed = await touched();
    assert.equal(failed.length, 1);
    await cluster.stack.failing("up", "--yes", "--skip-preview");
    assert.deepEqual(await touched(), failed);

    cluster.declare({ rollout, defaults: { ...defaults, image, memoryMiB: 96 } });
    await assertOneAtATime(cluster.stack.up);
    await cluster.stack.preview("--expect-no-changes");
  });

  it("refuses to make a persistent disk an ordinary one, and deletes it on destroy", async () => {
    const paths = await dataPaths();
    const ordinary = disks.map((disk) => ({ ...disk, persistent: false }));
    cluster.declare({ rollout, defaults: { ...defaults, image, disks: ordinary } });
    assert.match(
      await cluster.stack.failing("up", "--yes", "--skip-preview"),
      /disks\[1\]\.persistent: cannot change/,
    );
    assert.deepEqual(paths.filter(existsSync), paths);
    await cluster.stack.destroy();
    assert.deepEqual(paths.filter(existsSync), []);
  });
});
