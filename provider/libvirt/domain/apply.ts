/**
 * Carries out a plan, for a create and an update alike. `define` makes the new volumes and attaches them in one
 * definition, which holds every other change too. `activate` brings the VM itself in line with that definition,
 * live or by a restart. `finish` reports the result.
 */
import { isDeepStrictEqual } from "node:util";
import type { RecordingContext } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { minionKeyFor, seedDrive } from "../../seed";
import { withStaticAddresses } from "../../seed/static-addresses";
import type { Host } from "../host";
import { isLibvirtError } from "../rpc";
import type { XmlElement } from "../xml";
import { currentAddresses } from "./addresses";
import { calls } from "./api";
import { withoutConflicts } from "./conflicts";
import { createDisks, deleteDisposableVolumes, growDisk } from "./disks/volumes";
import { type Outputs, shutdownSeconds, STORED } from "./fields";
import { applyLive, type LiveAction } from "./hotplug";
import { type Metadata, withMetadata } from "./metadata";
import { macsOf } from "./nics";
import { outputsOf } from "./outputs";
import { type Plan, restartReasons, restartWarning } from "./plan";
import { rename, start, stop } from "./power";
import { startPrerequisites } from "./prerequisites";
import { waitUntilReady } from "./ready/wait";
import { changeNotTaken } from "./read-back";
import { waitForTurn } from "./rollout";
import { storeDrive } from "./seed";
import { staticAddresses } from "./static-addresses";
import { isRestartPending } from "./status";
import { editDomain, type EditedDomain, planLive } from "./xml/definition";
import { droppedElements, unmatchedElements } from "./xml/extra";

/** The longest that a guest gets to give up a device or memory. */
const MAX_HOTPLUG_SECONDS = 30;

/** What has been done to the VM so far, so that a failed update can be rolled back. */
export interface UndoLog {
  /** The definition to go back to, once another may have been sent. */
  definition?: XmlElement;
  live: LiveAction[];
  stopped?: boolean;
}

/** What `define` has left. */
export interface Defined {
  edited: EditedDomain;
  metadata: Metadata;
  /** The minion's private key in the seed that the VM has now. */
  minionKey?: string;
}

export function newVolumes({ disks = [], seed }: Plan): string[] {
  const paths = disks.filter(({ create }) => create).map(({ record }) => record.path);
  return seed?.path === undefined ? paths : [...paths, seed.path];
}

export function withDisposable(domain: XmlElement, { metadata }: Plan, paths: string[]): XmlElement {
  return withMetadata(domain, { ...metadata, disposable: [...new Set([...metadata.disposable, ...paths])] });
}

function blameExtraXml(error: unknown): never {
  if (!isLibvirtError(error, "invalidSchema")) throw error;
  const reason = error.reason.split("\n").slice(1).join(" ").trim();
  throw new InputError(
    "extraXml",
    `does not fit libvirt's domain schema. Check its names and values. libvirt says: ${reason}`,
  );
}

/** The metadata that goes with the new definition. */
function nextMetadata(
  plan: Plan,
  before: XmlElement,
  edited: EditedDomain,
  minionPublicKey?: string,
): Metadata {
  const { info, seed, metadata: old } = plan;
  // A VM that is off may be resumed from a managed save, which lags behind any change.
  const needsRestart = info.live
    ? seed !== undefined || planLive(info.live, edited, plan).restartFor.length > 0
    : !isDeepStrictEqual(edited.domain, before);
  const oldDrive = seed && old.drive ? [old.drive] : [];
  const oldDisks = (plan.disks ?? []).flatMap(({ replaces }) =>
    replaces?.origin === "made" ? [replaces.path] : [],
  );
  return {
    ...old,
    ...edited.managed,
    incomplete: false,
    revision: old.revision + Number(needsRestart),
    disposable: [
      ...old.disposable.filter((path) => !newVolumes(plan).includes(path)),
      ...oldDrive,
      ...oldDisks,
    ],
    addresses: seed ? staticAddresses(plan.inputs, edited.managed.macs) : old.addresses,
    minionPublicKey: seed ? minionPublicKey : old.minionPublicKey,
  };
}

export function define(plan: Plan, undo: UndoLog, oldMinionKey?: string): Promise<Defined> {
  const { vm, info, inputs, seed } = plan;
  const volumes = newVolumes(plan);
  return withoutConflicts(plan, async (defineAlone) => {
    for (const warning of plan.warnings) vm.operation.warn(warning);
    // Listed before they exist, so that a crash leaks none.
    if (volumes.length > 0) {
      undo.definition = info.defined;
      await vm.define(withDisposable(info.defined, plan, volumes));
    }
    const minionKey = seed && (await minionKeyFor(inputs, oldMinionKey));
    vm.operation.hide(minionKey?.privateKey);
    const guest = { name: inputs.name ?? info.name, minionKey };
    const settingsFor = ({ managed }: EditedDomain) =>
      withStaticAddresses(inputs, inputs.nics ?? [], managed.macs);
    // Before the volumes are made, since it can refuse the change.
    const draft = editDomain(info.defined, info.live, { ...plan, disks: undefined, seed: undefined });
    const offlineSeed = seed?.offline ? { ...guest, settings: settingsFor(draft) } : undefined;
    const created = await createDisks(vm.host, plan.disks ?? [], offlineSeed);

    // An upload takes long enough for someone to have edited the VM meanwhile.
    if (volumes.length > 0) undo.definition = await vm.defined();
    const before = undo.definition ?? info.defined;
    const edited = editDomain(before, info.live, { ...plan, disks: plan.disks && created });
    const { macs } = edited.managed;
    const drive = seed && seedDrive(settingsFor(edited), { ...guest, instanceId: seed.instanceId, macs });
    if (drive && seed.path !== undefined) await storeDrive(vm.host, inputs, seed.path, drive);

    const metadata = nextMetadata(plan, before, edited, minionKey?.publicKey);
    const strictly = edited.rewritten.has("extraXml");
    undo.definition = before;
    const sent = withMetadata(edited.domain, metadata);
    await defineAlone(
      () => vm.define(sent, strictly).catch(blameExtraXml),
      () => vm.define(before),
    );
    const notTaken = changeNotTaken(sent, await vm.defined(), plan);
    if (notTaken) {
      await vm.define(before);
      throw notTaken;
    }
    return { edited, metadata, minionKey: seed ? minionKey?.privateKey : oldMinionKey };
  });
}

/** Changes what a running VM can take, and returns why it needs a restart all the same. */
async function changeLive(plan: Plan, live: XmlElement, { edited, metadata }: Defined, undo: UndoLog) {
  const { vm, inputs } = plan;
  const mayRestart = inputs.restart !== "never";
  // Read back, the new devices have the slots that libvirt gave them.
  const domain = await vm.defined();
  const livePlan = planLive(live, { ...edited, domain }, plan);
  const reasons = restartReasons(plan, livePlan);
  if (reasons.length > 0 && mayRestart) return reasons;

  const seconds = Math.min(shutdownSeconds(inputs), MAX_HOTPLUG_SECONDS);
  const refused: string[] = [];
  for (const step of livePlan.steps) {
    if (refused.includes(step.input) || (refused.length > 0 && mayRestart)) continue;
    vm.operation.progress(`changing ${step.input}`);
    if (!(await applyLive(vm, step.action, seconds))) refused.push(step.input);
    else if (step.undo) undo.live.push(step.undo);
  }
  if (refused.length > 0)
    await vm.define(withMetadata(domain, { ...metadata, revision: metadata.revision + 1 }));
  return [...new Set([...reasons, ...refused])];
}

export async function activate(plan: Plan, defined: Defined, undo: UndoLog): Promise<void> {
  const { vm, info, inputs, newName, running } = plan;
  const mayRestart = inputs.restart !== "never";
  async function shutDown() {
    if (running) await waitForTurn(vm.operation, inputs);
    undo.stopped = true;
    await stop(vm, shutdownSeconds(inputs));
  }
  if (running) await startPrerequisites(vm.host, defined.edited.domain);
  const live = info.live && running ? await vm.live() : undefined;
  const reasons = live ? await changeLive(plan, live, defined, undo) : [];
  if (reasons.length > 0) vm.operation.warn(restartWarning(inputs, reasons));
  // Before a restart, so that the guest's boot finds the room and grows its file system.
  for (const disk of plan.disks ?? []) await growDisk(vm, disk);

  if (info.live && (!running || (reasons.length > 0 && mayRestart))) await shutDown();
  if (newName !== undefined) await rename(vm, newName);
  // An imported VM that someone has paused stays so, unless the program says that it runs.
  if (running && (inputs.running || undo.stopped)) await start(vm);

  // A managed save brings the VM back as it was, whatever its definition says now.
  const mayBeRestored = running && !info.live && !plan.metadata.incomplete;
  if (mayBeRestored && mayRestart && isRestartPending(await vm.info())) {
    await shutDown();
    await start(vm);
  }
}

/** The change is made, and a failure from here on does not undo it. */
export async function finish(
  context: RecordingContext<Host, Outputs>,
  plan: Plan,
  { metadata, minionKey }: Defined,
  before: Partial<Outputs>,
): Promise<Outputs> {
  const { vm, inputs, changed } = plan;
  const { autostart, extraXml } = inputs;
  context.record({ [STORED.minionKey]: minionKey });
  if (changed.has("autostart") && autostart !== undefined) {
    await vm.call(calls.setAutostart, { autostart });
  }
  if (metadata.disposable.length > 0) await deleteDisposableVolumes(vm);

  const info = await vm.info();
  const rewrittenXml =
    extraXml && changed.has("extraXml")
      ? unmatchedElements(info.defined, extraXml)
      : before[STORED.rewrittenXml];
  const dropped = changed.has("extraXml") ? droppedElements(info.defined, extraXml) : [];
  if (dropped.length > 0) {
    vm.operation.warn(
      `extraXml: libvirt left out ${dropped.join(", ")}, as a default or as not applying to this VM.`,
    );
  }
  const outputs = (addresses: string[]): Outputs => ({
    ...outputsOf({ vm, info, metadata }, inputs, addresses),
    [STORED.minionKey]: minionKey,
    [STORED.rewrittenXml]: rewrittenXml,
  });
  context.record(outputs(info.live ? (before.addresses ?? []) : []));
  const macs = macsOf(info.defined, metadata.macs);
  const addresses = await waitUntilReady(plan, info.live, macs);
  if (addresses) return outputs(addresses);
  return outputs(plan.metadata.incomplete ? [] : await currentAddresses(vm, info.live, macs, before));
}
