import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { LibvirtPool } from "../../../sdk";
import { keepsTheContract } from "../../support/contract";
import { LibvirtTap } from "../../support/faults/libvirt-tap";
import { Life } from "../../support/faults/life";
import { usePrivateHost } from "../../support/private-host";
import { scratchFolder } from "../../support/scratch";
import { otherHost } from "../../support/virsh";

// A stopped pool on the shared host would keep other tests' images from being removed.
describe("LibvirtPool", () => {
  const own = usePrivateHost();
  const shared = process.env.LIBVIRT_DEFAULT_URI;
  before(() => (process.env.LIBVIRT_DEFAULT_URI = own().uri));
  after(() => (process.env.LIBVIRT_DEFAULT_URI = shared));

  const contract = () => ({
    args: {},
    update: {
      args: { autostart: false },
      assertApplied: async (id) =>
        assert.match(await own().virsh("pool-info", id), /running[^]*Autostart: +no/),
      drift: (id) => own().virsh("pool-autostart", id),
    },
    replacement: { path: `${scratchFolder()}/new` },
    badInput: { args: { type: "lvm" }, path: "type" },
    secret: (value) => ({ path: pulumi.interpolate`/var/lib/libvirt/${value}` }),
    failure: { args: { path: "/etc/passwd/below" }, reason: /path: the pool cannot be started/ },
    elsewhere: otherHost(),
    uniqueNames: true,
    service: {
      async idsNamed(prefix) {
        const lines = (await own().virsh("pool-list --all --uuid --name")).split("\n");
        return lines.flatMap((line) => (line.slice(36).trim().startsWith(prefix) ? [line.slice(0, 36)] : []));
      },
      remove: (id) => own().virsh(`pool-destroy ${id}; pool-undefine ${id}`),
    },
  });

  keepsTheContract(LibvirtPool, contract);

  it("has its folder made by the next `up` after a create that hung in asking for it", async () => {
    const tap = await LibvirtTap.start();
    const build = "procedure 79";
    const life = new Life(LibvirtPool, contract(), tap, { create: { fault: "a hang", call: build } });
    await life.run().finally(() => tap.close());
    assert.equal(life.fired.length, 1);
  });
});
