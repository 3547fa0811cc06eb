/** What a create or an update involves, decided without changing anything. The preview shares it. */
import type { Change } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Snapshot } from "../snapshot/api";
import { listPools } from "../storage";
import { Vm, type VmInfo } from "./api";
import { diskWarnings, planDisks, type PlannedDisk, type PoolFinder, refuseOtherImage } from "./disks/plan";
import { INPUT_NAMES, type InputName, type Inputs, type Outputs, shutdownSeconds, STORED } from "./fields";
import { managedDevices, type Metadata, metadataOf, readMetadata } from "./metadata";
import { planRestore, restoreWarning } from "./restore";
import { type PlannedSeed, planSeed } from "./seed";
import { isRestartPending } from "./status";
import { checkAddedDisks, checkAddedNics } from "./unlisted";
import type { LivePlan, XmlChange } from "./xml/definition";
import { hasImplicitNvramPath } from "./xml/firmware";
import { unexpectedMaxMiB } from "./xml/memory";

/** A create and a preview know less than an update does. */
export type VmChange = Change<Inputs, Outputs> & {
  repair?: boolean;
  moved?: boolean;
  failedUpdates?: Inputs[];
};

/** The VM as it was found. */
export interface FoundVm {
  vm: Vm;
  info: VmInfo;
  metadata: Metadata;
}

export interface Plan extends FoundVm, XmlChange {
  disks?: PlannedDisk[];
  seed?: PlannedSeed;
  /** Whether the VM is to be running afterwards. An imported one that leaves this open stays as it is. */
  running: boolean;
  newName?: string;
  restore?: Snapshot;
  /** The last operation failed, or the VM is unhealthy. */
  repair?: boolean;
  /** It has just come from another host. */
  moved?: boolean;
  warnings: string[];
}

function inputsToApply({ info, metadata }: FoundVm, { existing, inputs, changed, repair }: VmChange) {
  const names: InputName[] = metadata.incomplete ? [...INPUT_NAMES] : [...changed];
  if (repair) names.push("autostart");
  // A restore takes the disks' sizes back.
  if (changed.has("restoreSnapshotId")) names.push("disks");
  if (repair && unexpectedMaxMiB(info.defined, existing.imported)) names.push("memoryMiB");
  return new Set(names.filter((input) => !existing.imported || inputs[input] !== undefined));
}

async function checkRename({ vm, info }: FoundVm, name: string, keepsRunning: boolean): Promise<void> {
  if (info.live && keepsRunning) {
    throw new InputError(
      "name",
      'cannot change while the VM runs. Set running: false, or leave out restart: "never".',
    );
  }
  if (!info.live && hasImplicitNvramPath(info.defined)) {
    throw new InputError(
      "name",
      "cannot change while this EFI VM is off, since the host's libvirt would lose its NVRAM. Start it first.",
    );
  }
  if (await Vm.find(vm.host, name))
    throw new InputError("name", `"${name}" is taken by another VM. Choose another.`);
}

export async function makePlan(vm: Vm, change: VmChange, findPool: PoolFinder): Promise<Plan> {
  const { existing, inputs, repair, failedUpdates = [] } = change;
  const info = await vm.info();
  const metadata = metadataOf(info.defined, existing.outputs[STORED.managed], existing.imported);
  // Someone has erased the metadata, which is no reason for a restart.
  if (!readMetadata(info.defined)) metadata.revision = metadataOf(info.live).revision;
  const found = { vm, info, metadata };

  const changed = inputsToApply(found, change);
  const running = inputs.running ?? info.live !== undefined;
  const newName = changed.has("name") && inputs.name !== info.name ? inputs.name : undefined;
  if (newName !== undefined) await checkRename(found, newName, running && inputs.restart === "never");
  refuseOtherImage(metadata, change);
  // The boot order is written with the disks, and `extraXml` may have one of its own.
  const writesDisks =
    changed.has("disks") || ((repair || changed.has("extraXml")) && inputs.disks !== undefined);
  const disks = writesDisks ? await planDisks(found, change, findPool) : undefined;
  const restore = await planRestore(found, change);
  const seed = await planSeed(found, change, findPool, disks);
  return {
    ...found,
    inputs,
    imported: existing.imported,
    capabilities: vm.host.capabilities,
    changed,
    managed: managedDevices(metadata),
    former: [existing.inputs, ...failedUpdates],
    running,
    newName,
    repair,
    moved: change.moved,
    disks,
    seed,
    cephPools: disks || seed ? await listPools(vm.host, "rbd") : undefined,
    restore,
    warnings: [
      ...(disks ? diskWarnings(metadata, disks) : []),
      ...(existing.imported && disks ? checkAddedDisks(info.defined, metadata, disks) : []),
      ...(existing.imported && changed.has("nics")
        ? checkAddedNics(info.defined, metadata, inputs.nics ?? [])
        : []),
      ...(restore ? [restoreWarning({ ...found, disks, inputs }, restore)] : []),
    ],
  };
}

/** Why a running VM has to be restarted to be as the program says. */
export function restartReasons({ info, seed, newName }: Plan, { restartFor }: LivePlan): string[] {
  return [
    ...restartFor,
    ...(seed ? ["the seed"] : []),
    ...(newName === undefined ? [] : ["name"]),
    ...(isRestartPending(info) ? ["an earlier change"] : []),
  ];
}

export function restartWarning(inputs: Inputs, reasons: string[]): string {
  const what = reasons.join(" and ");
  if (inputs.restart === "never") {
    return `The VM keeps running as it is: ${what} will take effect when it is next stopped and started.`;
  }
  return (
    `The VM will be restarted for ${what}, and its guest gets ${shutdownSeconds(inputs)} s to shut down. ` +
    'To leave that for later, set restart: "never".'
  );
}
