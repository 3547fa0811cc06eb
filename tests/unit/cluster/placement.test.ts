import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { LibvirtCluster } from "../../../sdk";
import { refuseChangeOfPersistent } from "../../../sdk/libvirt/cluster-disks";
import { planNodes } from "../../../sdk/libvirt/cluster-nodes";
import { place } from "../../../sdk/libvirt/cluster-placement";
import { registrationsOf } from "../../support/program";
import { inClear } from "../../support/wire";

const hosts = { a: "uri-a", b: "uri-b", c: "uri-c" };
const NEW = { hasFailed: false, volumes: new Map() };
const CLUSTER = "private-cloud:index:LibvirtCluster";

/** @param state The outputs of the cluster's children, by their names. A name with a dot is a volume's. */
async function sent(args, state = {}, inventory?) {
  const urnOf = (type: string, name: string) => `urn:pulumi:test::tests::${type}::${name}`;
  const stored = Object.entries(state).map(([name, outputs]) => {
    const type = `pulumi-nodejs:dynamic/private-cloud:${name.includes(".") ? "LibvirtVolume" : "LibvirtDomain"}`;
    return [urnOf(`${CLUSTER}$${type}`, `infra-${name}`), { type, outputs }];
  });
  const outputs = { ...Object.fromEntries(stored), [urnOf(CLUSTER, "infra")]: { outputs: { inventory } } };
  const newResource = ({ name, inputs }) => ({
    id: name,
    state: { ...inputs, path: `/${name}`, format: "qcow2" },
  });
  const all = await registrationsOf(() => new LibvirtCluster("infra", { domain: "org", hosts, ...args }), {
    mocks: { newResource, call: () => ({ outputs }) },
  });
  const children = all.filter(({ name }) => name.startsWith("infra-"));
  return Object.fromEntries(children.map(({ name, inputs }) => [name.slice(6), inputs]));
}

async function placed(args, state = {}, inventory?) {
  const vms = Object.entries(await sent(args, state, inventory));
  return Object.fromEntries(
    vms.map(([key, { uri, onHostChange }]) => [key, [uri, onHostChange].join(" ").trim()]),
  );
}

describe("a cluster's nodes", () => {
  const nodes = { db: { host: "a" }, web: {}, api: {} };

  it("leave a drained host for those with the fewest nodes, and the others stay", async () => {
    const state = {
      db: { uri: "uri-a" },
      web: { uri: "uri-a" },
      api: { __state: { inputs: { uri: "uri-b" } } },
    };
    assert.deepEqual(await placed({ nodes, drain: ["a"] }, state), {
      db: "uri-c migrate",
      web: "uri-b migrate",
      api: "uri-b",
    });
  });

  it("go back after a drain only if they are pinned", async () => {
    const moved = { uri: "uri-b", onHostChange: "migrate" };
    assert.deepEqual(await placed({ nodes, drain: [] }, { db: moved, web: moved }), {
      db: "uri-a migrate",
      web: "uri-b migrate",
      api: "uri-c",
    });
  });

  it("are not migrated for a new host alone", async () => {
    assert.deepEqual(await placed({ nodes: { db: { host: "b" } } }, { db: { uri: "uri-a" } }), {
      db: "uri-b",
    });
  });

  it("stay on a host whose URI has changed, and are refused if their host has left the list", async () => {
    const [args, state] = [{ nodes: { web: {} }, drain: [] }, { web: { name: "web.org", uri: "older" } }];
    const inventory = { all: { children: { host_c: { hosts: { "web.org": {} } } } } };
    assert.deepEqual(await placed(args, state, inventory), { web: "uri-c" });
    const [plan, lost] = [planNodes("infra", { domain: "org", hosts, ...args }), { ...NEW, inputs: {} }];
    assert.throws(() => place(plan, [lost], ["a"], []), /nodes.web: is on a host that is no longer in hosts/);
  });

  it("keep a host's secret URI secret", async () => {
    const secret = { ...hosts, b: pulumi.secret("uri-b") };
    const { web } = await sent({ hosts: secret, nodes: { web: {} }, drain: [] }, { web: { uri: "uri-b" } });
    assert.match(JSON.stringify(web.uri), /uri-b/);
    assert.doesNotMatch(inClear(web), /uri-b/);
  });

  it("get their ip on the first NIC, and in a rollout are waited for until they have an address", async () => {
    const nics = [{ bridge: "br0", gateway: "10.0.0.1" }, { bridge: "br1" }];
    const { db } = await sent({ rollout: { maxUnavailable: 2 }, nodes: { db: { nics, ip: "10.0.0.5/24" } } });
    assert.deepEqual(db.nics, [{ ...nics[0], ip: "10.0.0.5/24" }, nics[1]]);
    assert.deepEqual([db.waitFor, db.rollout], ["address", { group: "infra", maxUnavailable: 2 }]);
  });

  const data = { name: "data", sizeGiB: 1, persistent: true };

  it("leave a persistent disk with the host that made it", async () => {
    const state = { db: { uri: "uri-a" }, "db.data": { uri: "uri-a" } };
    const all = await sent({ drain: ["a"], nodes: { db: { disks: [data] } } }, state);
    assert.deepEqual([all.db.uri, all["db.data"].uri], ["uri-b", "uri-a"]);
    assert.deepEqual(all.db.disks, [{ name: "data", volume: "/infra-db.data", format: "qcow2" }]);
  });

  it("are refused a change that makes a disk persistent", () => {
    const state = { ...NEW, inputs: { disks: [{ name: "data", sizeGiB: 1 }] } };
    assert.throws(
      () => refuseChangeOfPersistent([data], "db", state),
      /db.disks\[0\].persistent: cannot change/,
    );
  });

  const db = (node) => ({ drain: [], nodes: { db: node } });
  for (const [what, args, message] of [
    ["a drain of an unknown host", { nodes, drain: ["d"] }, /drain\[0\]: "d" is not in hosts/],
    ["a drain of every host", { nodes, drain: ["a", "b", "c"] }, /drain: leaves no host/],
    ["a misspelt rollout", { nodes, rollout: { max: 1 } }, /rollout: "max" .* maxUnavailable/],
    ["an ip with no NIC", db({ ip: "10.0.0.5/24" }), /nodes.db.ip: needs a NIC/],
    ["one ip for every node", { ...db({}), defaults: { ip: "10.0.0.5/24" } }, /defaults.ip: .* each node/],
    ["an import with no host", db({ importExisting: true }), /nodes.db.host: is required, to import/],
    ["an image on a persistent disk", db({ image: "x", disks: [data] }), /disks\[0\].image: cannot be set/],
    ["a persistent disk with no name", db({ disks: [{ ...data, name: undefined }] }), /name: is required/],
  ] as const) {
    it(`are refused for ${what}`, () => assert.rejects(sent(args), { message }));
  }
});
