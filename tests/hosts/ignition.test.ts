import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { assertSettled, IDLE, useDomains } from "../support/domains";
import { asRoot, PATIENT, uri, useStockHost, virsh } from "./stock-host";

const TOKEN = "tangerine-4711";

describe("Ignition on the stock host", () => {
  useStockHost();
  const vm = useDomains()();

  // QEMU reads the file as it starts, and exits if it may not.
  it("starts under AppArmor, with no secret in its XML or on QEMU's command line", async () => {
    const passwd = { users: [{ name: "core", passwordHash: pulumi.secret(TOKEN) }] };
    const args = { ...IDLE, uri, seed: "ignition", ignition: { ignition: { version: "3.4.0" }, passwd } };
    await vm.up(args, PATIENT);
    const pid = (await asRoot(`cat /run/libvirt/qemu/${vm.outputs.name}.pid`)).trim();
    assert.match(
      await asRoot(`cat /proc/${pid}/attr/current`),
      new RegExp(`^libvirt-${vm.id} \\(enforce\\)`),
    );
    const qemu = await asRoot(`ps -ww -o args= -p ${pid}`);
    assert.match(qemu, / -fw_cfg name=opt\/com.coreos\/config,file=\//);
    assert.ok(!(qemu + (await virsh("dumpxml", "--security-info", vm.id))).includes(TOKEN));
    await assertSettled(vm, args, PATIENT);
  });
});
