/**
 * `restoreSnapshotId`: the disks and the memory go back to a snapshot, once. libvirt takes the definition back too,
 * so the program's is put in again, and the rest of the update brings the VM in line with it.
 */
import { isDeepStrictEqual } from "node:util";
import type { InputChanges, KnownInputs } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { suggestName } from "../../lifecycle/problems";
import {
  findSnapshot,
  removeRecord,
  revertTo,
  writeRecord,
  type Snapshot,
  waitUntilIdle,
} from "../snapshot/api";
import { parseReference } from "../snapshot/id";
import { fileOrTarget, writableDisks } from "../snapshot/status";
import { add, drop, dropNamed, element, elementsIn, ensure, find, type XmlElement } from "../xml";
import type { Vm } from "./api";
import type { Defined, UndoLog } from "./apply";
import { capacityOf } from "./disks/volumes";
import type { Inputs } from "./fields";
import { type Metadata, metadataOf, withMetadata } from "./metadata";
import type { FoundVm, Plan, VmChange } from "./plan";
import { startPrerequisites } from "./prerequisites";
import { waitForTurn } from "./rollout";
import { isRestartPending } from "./status";

/** Users' VMs carry this in their `<metadata>`, so that a crash does not lead to a second restore. */
const NAMESPACE = "urn:pulumi-private-cloud:restored";

/** During a restore, the record of a snapshot of this name keeps the VM's definition out of the revert's reach. */
const SAVED_DEFINITION = "pulumi-definition-before-restore";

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

export function checkRestore({ known, olds }: KnownInputs<Inputs>): void {
  if (olds || known.restoreSnapshotId === undefined) return;
  throw refusal("a VM that is created, replaced or imported has no snapshot to restore. Remove it.");
}

/** With an unknown among the inputs the host is not asked, and so gives none of its warnings. */
export function diffRestore(changes: InputChanges<Inputs>): void {
  const isAsked = changes.get("restoreSnapshotId") && changes.given.restoreSnapshotId !== undefined;
  if (isAsked && changes.unknown.length > 0)
    changes.warn("Restoring the snapshot discards what was written to the VM's disks since.");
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
    throw refusal(
      `the VM has no such snapshot. ${names.length > 0 ? suggestName(name, names) : "Remove it."}`,
    );
  }
  if (snapshot.isExternal)
    throw refusal("is an external snapshot, which cannot be restored here. Use virsh.");
  return snapshot;
}

/** libvirt would take back a volume that is now someone else's, or stop at one that has gone. */
export function restoreWarning(
  { info, disks, metadata, inputs }: FoundVm & Pick<Plan, "disks" | "inputs">,
  snapshot: Snapshot,
) {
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

function hardwareOf(domain: XmlElement): XmlElement {
  const copy = structuredClone(domain);
  dropNamed(copy, "metadata");
  return copy;
}

/** A guest that was restored with other hardware is left as one whose restart is pending. */
async function putDefinitionBack(vm: Vm, wanted: XmlElement): Promise<Metadata> {
  const info = await vm.info();
  const metadata = metadataOf(wanted);
  const lags = isRestartPending(info) || !isDeepStrictEqual(hardwareOf(info.defined), hardwareOf(wanted));
  if (info.live) metadata.revision = metadataOf(info.live).revision + Number(lags);
  await vm.define(withMetadata(wanted, metadata));
  await removeRecord(vm, SAVED_DEFINITION);
  return metadata;
}

/** A restore that was cut short may have left the VM with the snapshot's definition. */
export async function undoInterruptedRestore(vm: Vm, { changed, inputs, failedUpdates = [] }: VmChange) {
  if (!changed.has("restoreSnapshotId")) return;
  const saved = (await findSnapshot(vm, SAVED_DEFINITION))?.domain;
  if (!saved) return;
  await waitUntilIdle(vm);
  const defined = await vm.defined();
  const isDone = [...failedUpdates, inputs].some(
    ({ restoreSnapshotId = "" }) => parseReference(restoreSnapshotId).name === restoredName(defined),
  );
  await (isDone ? removeRecord(vm, SAVED_DEFINITION) : putDefinitionBack(vm, saved));
}

/** Lets the same snapshot be restored again once `restoreSnapshotId` has been taken out. */
async function forgetRestore({ vm, inputs, info }: Plan): Promise<void> {
  if (inputs.restoreSnapshotId !== undefined || restoredName(info.defined) === undefined) return;
  await vm.define(withRestoredName(await vm.defined(), undefined));
}

/** A restore takes the disks' sizes back too. */
function withPresentSizes({ vm, info, disks }: Plan) {
  const sized = disks?.map(async (disk) => {
    if (disk.create || disk.record.cdrom) return disk;
    return { ...disk, growToBytes: disk.growToBytes ?? (await capacityOf(vm, info, disk.record)) };
  });
  return sized && Promise.all(sized);
}

/** Comes after `define`, and returns what is left for `activate` to do. */
export async function restore(plan: Plan, defined: Defined, undo: UndoLog): Promise<[Plan, Defined]> {
  const { vm, info, restore: snapshot } = plan;
  if (!snapshot) return forgetRestore(plan).then(() => [plan, defined]);
  if (info.live) await waitForTurn(vm.operation, plan.inputs);
  const [wanted, disks] = await Promise.all([vm.defined(), withPresentSizes(plan)]);
  const before = undo.definition ?? wanted;

  if (snapshot.hasMemory) await startPrerequisites(vm.host, snapshot.domain ?? wanted);
  undo.stopped = info.live !== undefined;
  await vm.host.retryOnLostReply(async () => {
    await waitUntilIdle(vm);
    await writeRecord(vm, SAVED_DEFINITION, before);
    vm.operation.progress(`restoring ${snapshot.name}`);
    await revertTo(vm, snapshot);
  });
  undo.definition = withRestoredName(before, snapshot.name);
  const metadata = await putDefinitionBack(vm, withRestoredName(wanted, snapshot.name));
  vm.operation.progress(`restored ${snapshot.name}`);
  return [
    { ...plan, info: await vm.info(), changed: new Set(), seed: undefined, disks },
    { ...defined, metadata, edited: { ...defined.edited, rewritten: new Set() } },
  ];
}
