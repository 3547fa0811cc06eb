/** What a change does beyond what the fields say: first from state alone, then once the host has been asked. */
import type { Context, Diff, InputChanges, PlannedChange } from "../../lifecycle/definition";
import { requireSeedTools } from "../../seed";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import { changedInThisRun } from "../snapshot/check";
import { checkPool } from "../storage";
import { Vm } from "./api";
import { checkWithHost } from "./check";
import { checkNewDisk, fetchImages } from "./disks/check";
import { diffDisks } from "./disks/diff";
import { withExpectedKind } from "./disks/plan";
import {
  type ExistingVm,
  fields,
  INPUT_NAMES,
  type InputName,
  type Inputs,
  type Outputs,
  STORED,
} from "./fields";
import { makePlan, restartReasons, restartWarning } from "./plan";
import { warnOfPrerequisites } from "./prerequisites";
import { diffRestore } from "./restore";
import { diffSeed } from "./seed";
import { staticAddresses } from "./static-addresses";
import { editDomain, type LivePlan, planLive } from "./xml/definition";
import { losesTpmKeys } from "./xml/tpm";

const mayRestart = (input: InputName): boolean =>
  fields[input].wire !== undefined || ["name", "disks", "nics", "extraXml"].includes(input);

function diffInputs(existing: ExistingVm, inputs: Inputs, changes: InputChanges<Inputs>): void {
  // What the program leaves to the host is settled when the VM is made.
  for (const input of ["arch", "type", "machine"] as const) {
    const isUnknown = changes.unknown.some(([name]) => name === input);
    if (inputs[input] === undefined && !isUnknown && changes.get(input)) changes.set(input, "state");
  }
  const diskWarnings = diffDisks(existing, inputs, changes);
  diffSeed(existing, inputs, changes);
  if (changes.isReplacing()) return;
  for (const warning of diskWarnings) changes.warn(warning);
  diffRestore(changes);
  if (changes.get("tpm") === "update" && losesTpmKeys(existing.inputs, inputs))
    changes.warn("The guest loses the keys in its TPM. A disk that they unlock will need its recovery key.");

  if (inputs.restart === "never" || inputs.running === false) return;
  if (existing.outputs.restartPending) changes.set("restart", "update");
  // With an unknown among the inputs the host is not asked, which would say whether the VM restarts.
  const doubtful = INPUT_NAMES.filter((input) => mayRestart(input) && changes.get(input) === "update");
  if (changes.unknown.length > 0 && doubtful.length > 0) {
    changes.warn(`The VM may be restarted for ${doubtful.join(" and ")}.`);
  }
}

/** Only trying shows whether the guest helps, a slot is free, or the host can pin or move what runs. */
function warnOfPossibleRestart(context: Context<Host>, { steps }: LivePlan): void {
  const inputsOf = (some: typeof steps) => [...new Set(some.map(({ input }) => input))].join(" and ");
  const needGuest = inputsOf(steps.filter(({ action }) => action.guest));
  const needHost = inputsOf(
    steps.filter(
      ({ action, input }) =>
        !action.guest && ("needsRestart" in action || input === "nics" || input === "cpuset"),
    ),
  );
  if (needGuest) {
    context.warn(
      `The change to ${needGuest} needs the running guest's help. If it gives none, the VM is restarted.`,
    );
  }
  if (needHost) {
    context.warn(`The VM may be restarted for ${needHost}, if libvirt cannot make the change while it runs.`);
  }
}

async function diffWithHost(context: Context<Host>, change: PlannedChange<Inputs, Outputs>): Promise<void> {
  const { session: host } = context;
  const { existing, inputs, failedUpdates } = change;
  const vm = new Vm(host, existing.id, existing.name);
  if (change.replacing) {
    const snapshots = (await vm.snapshotNames().catch(ignoring("noDomain"))) ?? [];
    if (snapshots.length > 0)
      context.warn(`Replacing this VM destroys its snapshots: ${snapshots.join(", ")}.`);
    if (!change.deleteFirst) return;
    await checkWithHost(context, { known: inputs, unknown: new Set(), given: inputs });
    return fetchImages(host, inputs);
  }
  const changed = new Set([...change.changed, ...(failedUpdates.flatMap(Object.keys) as InputName[])]);
  const plan = await makePlan(vm, { ...change, changed, repair: change.changed.size === 0 }, checkPool).catch(
    ignoring("noDomain"),
  );
  if (!plan)
    throw new Error(
      "The VM no longer exists. Run `pulumi refresh`, and the next `pulumi up` makes a new one.",
    );
  changedInThisRun.set(vm.uuid, changed);
  const { defined, live } = plan.info;
  for (const { disk, replaces } of plan.disks ?? []) if (replaces) await checkNewDisk(host, disk, true);
  if (plan.seed?.offline) requireSeedTools(inputs);
  for (const warning of plan.warnings) context.warn(warning);
  if (!live && plan.running && !changed.has("running") && existing.outputs.state !== "shutoff") {
    context.warn("The VM has been shut down, and will be started.");
  }
  // The edit alone can refuse the change.
  if (!plan.running) return void editDomain(defined, live, { ...plan, disks: undefined });

  const disks = plan.disks && (await Promise.all(plan.disks.map((disk) => withExpectedKind(host, disk))));
  const edited = editDomain(defined, live, { ...plan, disks });
  await warnOfPrerequisites(host, edited.domain);
  if (!live || plan.restore) return;

  const livePlan = planLive(live, edited, plan);
  const reasons = restartReasons(plan, livePlan);
  if (reasons.length > 0) context.warn(restartWarning(inputs, reasons));
  else if (inputs.restart !== "never") warnOfPossibleRestart(context, livePlan);
}

function uniqueValues({ name, nics = [], disks = [] }: Inputs, outputs: Partial<Outputs>): string[] {
  const macs = [...(outputs.macs ?? []), ...nics.flatMap(({ mac }) => mac?.toLowerCase() ?? [])];
  const attached = outputs[STORED.managed]?.disks.filter(({ origin }) => origin !== "made") ?? [];
  const volumes = [...disks.flatMap(({ volume }) => volume ?? []), ...attached.map(({ path }) => path)];
  return [
    ...(name === undefined ? [] : [`name ${name}`]),
    ...macs.map((mac) => `MAC ${mac}`),
    ...staticAddresses({ nics }).map(({ ip }) => `address ${ip}`),
    ...volumes.map((volume) => `volume ${volume}`),
  ];
}

function dataLost({ inputs, outputs }: ExistingVm): string[] {
  const made = outputs[STORED.managed]?.disks.filter(({ origin }) => origin === "made") ?? [];
  const disks = made.map(({ name, path }) => `the disk "${name}" (${path})`);
  return inputs.tpm ? [...disks, "the keys in its TPM"] : disks;
}

export const diff: Diff<Inputs, Outputs, Host> = {
  inputs: diffInputs,
  withService: diffWithHost,
  uniqueValues,
  dataLost,
};
