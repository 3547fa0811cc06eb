/**
 * `restoreSnapshotId`: the disks and the memory go back to a snapshot, once. libvirt takes the definition back too,
 * so the program's is put in again, and the rest of the update brings the VM in line with it.
 */
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../lifecycle/errors";
import { suggestName } from "../../lifecycle/problems";
import { findSnapshot, revertTo, type Snapshot, snapshotsOf, waitUntilIdle } from "../snapshot/api";
import { parseReference } from "../snapshot/id";
import { fileOrTarget, writableDisks } from "../snapshot/status";
import { add, drop, dropNamed, element, elementsIn, ensure, find, type XmlElement } from "../xml";
import type { Vm } from "./api";
import type { Defined, UndoLog } from "./apply";
import { capacityOf } from "./disks/volumes";
import { pathsOf } from "./disks/xml";
import { INPUT_NAMES, type InputName } from "./fields";
import { metadataOf, withMetadata } from "./metadata";
import type { FoundVm, Plan, VmChange } from "./plan";
import { RolloutMember } from "./rollout";
import { isRestartPending } from "./status";

/** Users' VMs carry this in their `<metadata>`, so that a crash does not lead to a second restore. */
const NAMESPACE = "urn:pulumi-private-cloud:restored";

const isRestoreRecord = ({ attributes }: XmlElement) => Object.values(attributes).includes(NAMESPACE);

const restoredName = (domain: XmlElement) =>
  elementsIn(find(domain, "metadata")).find(isRestoreRecord)?.attributes.snapshot;

function withRestoredName(domain: XmlElement, snapshot: string | undefined): XmlElement {
  const copy = structuredClone(domain);
  const metadata = ensure(copy, "metadata");
  drop(metadata, isRestoreRecord);
  if (snapshot !== undefined) add(metadata, element("pcr:restored", { "xmlns:pcr": NAMESPACE, snapshot }));
  return copy;
}

const refusal = (problem: string) => new InputError("restoreSnapshotId", problem);

export function refuseRestoreOfNewVm(id: string | undefined): void {
  if (id !== undefined) throw refusal("a new VM has no snapshot to restore. Remove it.");
}

/** A restore takes the disks' sizes back, and one that was cut short may have left the snapshot's definition. */
export function inputsThatRestoreTouches({ changed, failedUpdates = [] }: VmChange): InputName[] {
  if (failedUpdates.some((inputs) => inputs.restoreSnapshotId !== undefined)) return INPUT_NAMES;
  return changed.has("restoreSnapshotId") ? ["disks"] : [];
}

/** The snapshot that this change restores, if any. */
export async function planRestore({ vm, info }: FoundVm, change: VmChange): Promise<Snapshot | undefined> {
  const { restoreSnapshotId: reference } = change.inputs;
  if (reference === undefined || !change.changed.has("restoreSnapshotId")) return undefined;
  const { uuid = vm.uuid, name } = parseReference(reference);
  if (uuid !== vm.uuid) throw refusal("is the id of another VM's snapshot. Give one of this VM's.");
  if (restoredName(info.defined) === name) return undefined;
  const snapshot = await findSnapshot(vm, name);
  if (!snapshot) {
    const names = await vm.snapshotNames();
    throw refusal(`the VM has no such snapshot. ${names.length > 0 ? suggestName(name, names) : "Remove it."}`);
  }
  if (snapshot.isExternal) throw refusal("is an external snapshot, which cannot be restored here. Use virsh.");
  return snapshot;
}

/** libvirt would take back a volume that is now someone else's, or stop at one that has gone. */
export function restoreWarning({ info, disks, metadata, inputs }: Omit<Plan, "warnings">, snapshot: Snapshot) {
  const leaves = (path: string) =>
    metadata.disks.some((record) => record.path === path) &&
    disks?.every(({ record, create }) => record.path !== path || create);
  const present = writableDisks(info.defined).map(fileOrTarget);
  const saved = writableDisks(snapshot.domain).map(fileOrTarget);
  const missing = saved.find((path) => !present.includes(path) || leaves(path));
  if (missing !== undefined) {
    throw refusal(
      `the snapshot holds ${missing}, which the VM no longer has. If that disk was only taken out of disks, ` +
        "put it back in a `pulumi up` of its own first.",
    );
  }
  const newer = present.filter((path) => !saved.includes(path));
  const mayRestart = snapshot.hasMemory && inputs.running !== false && inputs.restart !== "never";
  return [
    `Restoring the snapshot "${snapshot.name}" discards what was written since to ${saved.join(", ")}.`,
    newer.length > 0 && `The data in ${newer.join(", ")} stays, as the snapshot does not hold it.`,
    info.live && "The running guest is ended without a shutdown.",
    mayRestart &&
      "The guest goes on from the snapshot's memory, and is then restarted if the VM's hardware has changed since.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** The seed's drives and CD-ROMs without which the memory of a snapshot cannot be restored. */
export async function mediaInSnapshots(vm: Vm): Promise<string[]> {
  return (await snapshotsOf(vm))
    .filter(({ hasMemory }) => hasMemory)
    .flatMap(({ domain }) => {
      const disks = writableDisks(domain).flatMap(pathsOf);
      return pathsOf(domain).filter((path) => !disks.includes(path));
    });
}

function hardwareOf(domain: XmlElement): XmlElement {
  const copy = structuredClone(domain);
  dropNamed(copy, "metadata");
  return copy;
}

/** Lets the same snapshot be restored again once `restoreSnapshotId` has been taken out. */
async function forgetRestore({ vm, inputs, info }: Plan): Promise<void> {
  if (inputs.restoreSnapshotId !== undefined || restoredName(info.defined) === undefined) return;
  await vm.define(withRestoredName(await vm.defined(), undefined));
}

/** Comes after `define`, and returns what is left for `activate` to do. */
export async function restore(plan: Plan, defined: Defined, undo: UndoLog): Promise<[Plan, Defined]> {
  const { vm, info, inputs, restore: snapshot } = plan;
  if (!snapshot) return forgetRestore(plan).then(() => [plan, defined]);
  const wanted = await vm.defined();
  const disks = (plan.disks ?? []).map(async (disk) => ({
    ...disk,
    growToBytes: disk.growToBytes ?? (disk.record.cdrom ? undefined : await capacityOf(vm, info, disk.record)),
  }));
  const regrown = await Promise.all(disks);

  if (info.live) await new RolloutMember(vm.operation, vm.uuid, inputs).waitForTurn();
  undo.stopped = info.live !== undefined;
  await vm.host.retryOnLostReply(async () => {
    await waitUntilIdle(vm);
    vm.operation.progress(`restoring ${snapshot.name}`);
    await revertTo(vm, snapshot);
  });
  undo.definition &&= withRestoredName(undo.definition, snapshot.name);

  const reverted = await vm.info();
  const lags = isRestartPending(reverted) || !isDeepStrictEqual(hardwareOf(reverted.defined), hardwareOf(wanted));
  const revision = reverted.live ? metadataOf(reverted.live).revision + Number(lags) : defined.metadata.revision;
  const metadata = { ...defined.metadata, revision };
  await vm.define(withRestoredName(withMetadata(wanted, metadata), snapshot.name));
  return [
    { ...plan, info: await vm.info(), changed: new Set(), seed: undefined, disks: plan.disks && regrown },
    { ...defined, metadata, edited: { ...defined.edited, rewritten: new Set() } },
  ];
}
