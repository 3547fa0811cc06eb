/** Deleting a VM, and the volumes that it made. */
import { messageOf } from "../../lifecycle/errors";
import { ignoring } from "../rpc";
import { attachmentsOf, deleteVolume, overlaysOn } from "../storage";
import { descendants } from "../xml";
import { stop } from "./power";
import { calls } from "./procedures";
import type { Vm } from "./vm";
import { pathOf, pathsOf } from "./xml/disks";
import { devicesOf } from "./xml/edit";
import { type Holdings, ledgerOf, ownVolumes, readLedger, writeLedger } from "./xml/ledger";

/** Its managed save, the records of its snapshots and checkpoints, and its NVRAM. */
const WITH_ALL_STATE = 1 | 2 | 4 | 16;

/**
 * Only a volume with the VM's UUID in its name can be its own, whatever a ledger has been edited to say.
 * @param chain The files of the VM's own disks. Its snapshots are among them, and keep nothing.
 */
async function deleteOwn(vm: Vm, paths: string[], chain: string[] = []): Promise<void> {
  const own = paths.filter((path) => path.includes(vm.uuid));
  // The XML of a VM that is off does not say what lies beneath its disks, so the pools are asked too.
  const [attachments, overlays] = await Promise.all([attachmentsOf(vm.host, own), overlaysOn(vm.host, own)]);
  for (const path of own) {
    const holder = attachments.find((one) => one.path === path && one.domain.uuid !== vm.uuid)?.domain;
    const overlay = overlays.find((one) => one.backing?.path === path && !chain.includes(one.path));
    const user = holder ? `the VM ${holder.name}` : overlay && `the overlay ${overlay.path}`;
    if (user) vm.operation.warn(`Kept the volume ${path}, since ${user} uses it.`);
    else await deleteVolume(vm.host, path);
  }
}

/** Deletes the ledger's scrap, unless the VM still reads it. What is left goes with a later change. */
export async function sweepScrap(vm: Vm): Promise<void> {
  try {
    const { defined, live } = await vm.look();
    const inUse = [defined, ...(live ? [live] : [])].flatMap(pathsOf);
    const unused = ledgerOf(defined, undefined, false).scrap.filter((path) => !inUse.includes(path));
    if (unused.length === 0) return;
    await deleteOwn(vm, unused);
    const domain = await vm.defined();
    const ledger = ledgerOf(domain, undefined, false);
    writeLedger(domain, { ...ledger, scrap: ledger.scrap.filter((path) => !unused.includes(path)) });
    await vm.define(domain);
  } catch (error) {
    vm.operation.warn(
      `A volume that is no longer needed is left until the VM's next change: ${messageOf(error)}`,
    );
  }
}

/** The definition goes last, since its ledger is what tells a repeat of this which volumes are left. */
export async function removeVm(vm: Vm, copy: Holdings | undefined, shutdownSeconds: number): Promise<void> {
  const defined = await vm.defined().catch(ignoring("noDomain"));
  const ledger = ledgerOf(defined, copy, false);
  const own = ownVolumes(ledger);
  const chain = defined && pathsOf(defined);
  if (defined) await stop(vm, shutdownSeconds);
  await deleteOwn(vm, own, chain);
  if (!defined) return;
  await vm.host.call(calls.undefine, { domain: vm.ref, flags: WITH_ALL_STATE }).catch(ignoring("noDomain"));

  // After a snapshot the definition names the image beneath its disks, which counted as a use of it just now.
  if (descendants(defined, "backingStore").length > 0) await deleteOwn(vm, own, chain);

  const expected = [
    ...own,
    ...ledger.disks.filter(({ origin }) => origin === "attached").map(({ path }) => path),
  ];
  const kept = devicesOf(defined, "disk")
    .flatMap((disk) => pathOf(disk) ?? [])
    .filter((path) => !expected.includes(path));
  if (kept.length > 0) vm.operation.warn(`Kept ${kept.join(", ")}, which this resource did not make.`);
}

export async function discardIfBare(vm: Vm): Promise<void> {
  if (readLedger(await vm.defined())?.building) await removeVm(vm, undefined, 0);
}
