import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../lifecycle/definition";
import type { Vm } from "../domain/api";
import { targetOf } from "../domain/disks/xml";
import { devicesOf, pathOf } from "../domain/xml/devices";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import type { XmlElement } from "../xml";
import { findSnapshot, removeRecord, removeSnapshot, writeRecord } from "./api";
import { parseReference } from "./id";
import { whenIdle } from "./lock";
import { vmOf } from "./read";
import { fileOrTarget, writableDisks } from "./status";

const disksOf = (domain: XmlElement) =>
  devicesOf(domain, "disk").map((disk) => [targetOf(disk), pathOf(disk)]);

/**
 * libvirt deletes no snapshot of a running VM that has since lost a disk or got another CD-ROM, as a new seed
 * gives it. So the snapshot's record is first written anew, with the disks that the VM has now.
 */
async function fitRecordToVm(vm: Vm, name: string): Promise<void> {
  const [snapshot, live] = await Promise.all([findSnapshot(vm, name), vm.live().catch(ignoring("noDomain"))]);
  if (!snapshot?.domain || snapshot.isExternal || !live) return;
  const now = disksOf(live);
  if (disksOf(snapshot.domain).every((disk) => now.some((one) => isDeepStrictEqual(one, disk)))) return;
  await removeRecord(vm, name);
  await writeRecord(vm, name, live);
  const present = writableDisks(live).map(fileOrTarget);
  for (const path of writableDisks(snapshot.domain).map(fileOrTarget)) {
    if (present.includes(path)) continue;
    vm.operation.warn(
      `The VM no longer has ${path}. If that volume still exists, delete its part of the snapshot with \`qemu-img snapshot -d\`.`,
    );
  }
}

export function deleteSnapshot({ session: host }: Context<Host>, { id }: { id: string }): Promise<void> {
  const [vm, { name }] = [vmOf(host, id), parseReference(id)];
  return whenIdle(vm, async () => {
    await fitRecordToVm(vm, name);
    await removeSnapshot(vm, name);
  });
}
