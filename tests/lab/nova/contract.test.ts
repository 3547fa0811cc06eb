import assert from "node:assert/strict";
import { NovaServer } from "../../../sdk";
import { keepsTheContract } from "../../support/contract";
import { BASE, Project } from "../../support/nova";

const lab = new Project();

keepsTheContract(NovaServer, () => ({
  // The fault sweep should meet the calls that can leak something. They would slow the other tests.
  args: process.env.FAULTS ? { ...BASE, floatingIp: { pool: "public" } } : BASE,
  update: {
    args: { metadata: { role: "web" } },
    assertApplied: async (id) => assert.equal((await lab.server(id)).metadata.role, "web"),
    drift: (id) => lab.call("compute", "POST", `/servers/${id}/metadata`, { metadata: { role: "db" } }),
  },
  replacement: { userData: "#!/bin/sh\n" },
  badInput: {
    args: { networks: [{ network: "private", fixedIp: "10.10.0.300" }] },
    path: "networks[0].fixedIp",
  },
  secret: (value) => ({ userData: value, metadata: { token: value } }),
  failure: {
    args: { metadata: { lab_fail_build: "the disk is on fire" } },
    reason: /ERROR: .*the disk is on fire/,
  },
  elsewhere: { args: { cloud: "lab-other" }, env: { OS_CLOUD: "lab-other" } },
  uniqueNames: false,
  service: {
    idsNamed: (prefix) => lab.idsNamed(prefix),
    parts: (id) => lab.parts(id),
    async remove(id) {
      await lab.removeServer(id);
      for (const part of await lab.parts(id)) await lab.call("network", "DELETE", `/floatingips/${part}`);
    },
  },
}));
