import assert from "node:assert/strict";
import { ZunContainer } from "../../../sdk/zun/container";
import { keepsTheContract } from "../../support/contract";
import { must } from "../../support/openstack";
import { held, IMAGE, idsNamed, portsOf, removeBehindItsBack, small } from "./containers";

keepsTheContract(ZunContainer, () => ({
  args: small,
  update: {
    args: { memoryMiB: 32, networks: [{ network: "private" }, { network: "isolated" }] },
    async assertApplied(id) {
      assert.equal((await held(id)).memory, "32");
      assert.equal((await portsOf(id)).length, 2);
    },
    drift: (id) => must("container", "PATCH", `/containers/${id}`, { memory: 24 }),
  },
  replacement: { hostname: "other" },
  badInput: { args: { mounts: [{ mountPath: "data", volumeSizeGiB: 1 }] }, path: "mounts[0].mountPath" },
  secret: (value) => ({ environment: { PASSWORD: value } }),
  failure: {
    args: { image: `${IMAGE}-mistyped` },
    reason: /The image \S+-mistyped could not be pulled\. Check its name/,
  },
  elsewhere: { args: { cloud: "lab-other", networks: undefined }, env: { OS_CLOUD: "lab-other" } },
  uniqueNames: false,
  service: {
    idsNamed,
    remove: removeBehindItsBack,
    parts: async (id) => (await portsOf(id)).map((port) => port.id),
  },
}));
