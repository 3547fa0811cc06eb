import assert from "node:assert/strict";
import { CliStack } from "../../support/cli";
import { bridgeOfDefault } from "../../support/domains";
import { Guest } from "../../support/guest";
import { labSetting, uniqueName } from "../../support/scratch";
import { virshAt } from "../../support/virsh";

const hosts = { kvm1: labSetting("LIBVIRT_DEFAULT_URI"), kvm2: labSetting("LAB_LIBVIRT_OTHER_URI") };

describe("examples/patch-host", function () {
  this.timeout(900_000);
  const domain = `${uniqueName("patch")}.test`;
  let stack: CliStack;
  let boots;

  async function nodesOn(uri: string) {
    const names = (await virshAt(uri, "list", "--all", "--name")).split("\n");
    return names.flatMap((name) => (name.endsWith(domain) ? name.split(".")[0] : [])).sort();
  }
  const placement = () => Promise.all(Object.values(hosts).map(nodesOn));

  /** By node, the id that its kernel makes up at each boot. */
  async function bootIds() {
    const ids = {};
    for (const uri of Object.values(hosts)) {
      for (const node of await nodesOn(uri))
        ids[node] = await new Guest(`${node}.${domain}`, uri).read("/proc/sys/kernel/random/boot_id");
    }
    return ids;
  }

  before(async () => {
    stack = await CliStack.example("patch-host");
    const settings = {
      domain,
      image: labSetting("LAB_TINY_IMAGE"),
      memoryMiB: 192,
      // The lab's hosts share their network interfaces.
      bridge: await bridgeOfDefault(),
      hosts: JSON.stringify(hosts),
      migrationAddresses: JSON.stringify({ kvm1: "127.0.0.1", kvm2: "127.0.0.1" }),
    };
    await stack.pulumi(
      "config",
      "set-all",
      ...Object.entries(settings).map(([key, value]) => `--plaintext=${key}=${value}`),
    );
  });
  after(() => stack.destroy());

  it("spreads the nodes that are not pinned over the hosts", async () => {
    await stack.up();
    assert.deepEqual(await placement(), [["db1", "web2"], ["web1"]]);
    boots = await bootIds();
  });

  it("drains a host, one node at a time, and restarts none", async () => {
    await stack.pulumi("config", "set", "--path", "drain[0]", "kvm1");
    assert.match(await stack.preview(), /will be moved[^]*2 to update/);
    assert.match(await stack.up(), /waiting its turn after (db1|web2)/);
    assert.deepEqual(await placement(), [[], ["db1", "web1", "web2"]]);
    assert.deepEqual(await bootIds(), boots);
    assert.ok(!(await virshAt(hosts.kvm1, "vol-list", "default")).includes(domain));
    await stack.preview("--expect-no-changes");
  });

  it("brings back only the node that is pinned to that host", async () => {
    await stack.pulumi("config", "rm", "drain");
    await stack.up();
    assert.deepEqual(await placement(), [["db1"], ["web1", "web2"]]);
    assert.deepEqual(await bootIds(), boots);
    assert.deepEqual(Object.keys((await stack.outputs()).inventory.all.children.host_kvm1.hosts), [
      `db1.${domain}`,
    ]);
    await stack.preview("--refresh", "--expect-no-changes");
  });
});
