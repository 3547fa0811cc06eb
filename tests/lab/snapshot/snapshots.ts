import { LibvirtDomainSnapshot } from "../../../sdk";
import { run } from "../../support/child-process";
import { Subject } from "../../support/subject";
import { virsh } from "../../support/virsh";

export const snapshotNames = async (vm: string) =>
  (await virsh("snapshot-list", "--name", vm)).split("\n").filter(Boolean);

/** It goes with its VM. */
export async function snapshotOf(vm: Subject, args = {}) {
  const snapshot = new Subject(LibvirtDomainSnapshot);
  await snapshot.up({ domain: vm.id, ...args });
  return snapshot;
}

/** The first byte of a disk whose VM is off stands for its data. */
export const writeByte = (path: string, byte: number) => run("qemu-io", "-c", `write -P ${byte} 0 512`, path);

export async function readByte(path: string) {
  return parseInt(/^0+: +(\w+)/.exec(await run("qemu-io", "-r", "-c", "read -v 0 16", path))![1], 16);
}
