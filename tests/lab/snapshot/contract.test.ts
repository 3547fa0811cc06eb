import { LibvirtDomainSnapshot } from "../../../sdk";
import { keepsTheContract } from "../../support/contract";
import { STOPPED, useDomains } from "../../support/domains";
import { otherHost, virsh } from "../../support/virsh";
import { snapshotNames } from "./snapshots";

describe("with two VMs", () => {
  const newVm = useDomains();
  const vms = [newVm(), newVm()];
  before(() => Promise.all(vms.map((vm) => vm.up({ ...STOPPED, disks: [{ sizeGiB: 0.01 }] }))));

  keepsTheContract(
    LibvirtDomainSnapshot,
    () => ({
      args: { domain: vms[0].id },
      replacement: { domain: vms[1].id },
      replacementWithSameName: { domain: vms[0].outputs.name },
      badInput: { args: { domain: 7 }, path: "domain" },
      elsewhere: otherHost(),
      uniqueNames: true,
      service: {
        async idsNamed(prefix) {
          const ids = vms.map(async ({ id }) =>
            (await snapshotNames(id))
              .filter((name) => name.startsWith(prefix))
              .map((name) => `${id}/${name}`),
          );
          return (await Promise.all(ids)).flat();
        },
        remove: (id) => virsh("snapshot-delete", ...id.split("/")),
      },
    }),
    ["update", "secret", "failure"],
  );
});
