/** Deleting a VM, and the volumes that it made. */
import type { DeleteContext } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import { descendants } from "../xml";
import { calls, Vm } from "./api";
import { deleteOwnVolumes } from "./disks/volumes";
import { pathsOf } from "./disks/xml";
import { type ExistingVm, type Inputs, shutdownSeconds, STORED } from "./fields";
import { type ManagedDevices, metadataOf, ownVolumes } from "./metadata";
import { settleWithoutJournal } from "./migration/settle";
import { stop } from "./power";
import { waitForTurnToDelete } from "./rollout";
import { devicesOf, pathOf } from "./xml/devices";

/** Its managed save, the records of its snapshots and checkpoints, and its NVRAM. */
const WITH_ALL_STATE = 1 | 2 | 4 | 16;

/** The definition goes last, since its metadata is what tells a repeat of this which volumes are left. */
export async function deleteVm(vm: Vm, inState: ManagedDevices | undefined, seconds: number): Promise<void> {
  const defined = await vm.defined().catch(ignoring("noDomain"));
  const metadata = metadataOf(defined, inState);
  const own = ownVolumes(metadata);
  if (!defined) return deleteOwnVolumes(vm, own);
  await stop(vm, seconds);
  await deleteOwnVolumes(vm, own, pathsOf(defined));
  await vm.call(calls.undefine, { flags: WITH_ALL_STATE }).catch(ignoring("noDomain"));

  // After a snapshot the definition names the image beneath its disks, which counted as a use of it just now.
  if (descendants(defined, "backingStore").length > 0) await deleteOwnVolumes(vm, own, pathsOf(defined));

  const attached = metadata.disks.filter(({ origin }) => origin === "attached").map(({ path }) => path);
  const kept = devicesOf(defined, "disk")
    .flatMap((disk) => pathOf(disk) ?? [])
    .filter((path) => !own.includes(path) && !attached.includes(path));
  if (kept.length > 0) vm.operation.warn(`Kept ${kept.join(", ")}, which this resource did not make.`);
}

export async function deleteDomain(
  context: DeleteContext<Host, Inputs>,
  existing: ExistingVm,
): Promise<void> {
  const { session } = context;
  const { id, name, inputs, outputs } = existing;
  await waitForTurnToDelete(context);
  await settleWithoutJournal(session, existing);
  return deleteVm(new Vm(session, id, name), outputs[STORED.managed], shutdownSeconds(inputs));
}
