/** What a change does beyond what the fields say: first from state alone, then once the host has been asked. */
import type { Context, Diff, InputChanges, PlannedChange } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import { checkPool } from "../storage";
import { Vm } from "./api";
import { checkWithHost } from "./check";
import { fetchImages } from "./disks/check";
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
import { diffSeed } from "./seed";
import { editDomain, planLive } from "./xml/definition";

function mayRestart(input: InputName): boolean {
  const xml = fields[input].wire;
  return xml ? !xml.rarelyRestarts : input === "name" || input === "extraXml";
}

function diffInputs(existing: ExistingVm, inputs: Inputs, changes: InputChanges<Inputs>): void {
  // What the program leaves to the host is settled when the VM is made.
  for (const input of ["arch", "type", "machine"] as const) {
    const isUnknown = changes.unknown.some(([name]) => name === input);
    if (inputs[input] === undefined && !isUnknown && changes.get(input)) changes.set(input, "state");
  }
  diffDisks(existing, inputs, changes);
  diffSeed(existing, inputs, changes);

  if (inputs.restart === "never" || inputs.running === false) return;
  if (existing.outputs.restartPending) changes.set("restart", "update");
  // With an unknown among the inputs the host is not asked, which would say whether the VM restarts.
  const doubtful = INPUT_NAMES.filter((input) => mayRestart(input) && changes.get(input) === "update");
  if (changes.unknown.length > 0 && doubtful.length > 0) {
    changes.warn(`The VM may be restarted for ${doubtful.join(" and ")}.`);
  }
}

async function diffWithHost(context: Context<Host>, change: PlannedChange<Inputs, Outputs>): Promise<void> {
  const { session: host } = context;
  const { existing, inputs, changed } = change;
  if (change.replacing) {
    if (!change.deleteFirst) return;
    await checkWithHost(context, { known: inputs, unknown: new Set(), given: inputs });
    return fetchImages(host, inputs);
  }
  const vm = new Vm(host, existing.id, existing.name);
  const plan = await makePlan(vm, { ...change, repair: changed.size === 0 }, checkPool).catch(
    ignoring("noDomain"),
  );
  if (!plan)
    throw new Error(
      "The VM no longer exists. Run `pulumi refresh`, and the next `pulumi up` makes a new one.",
    );
  const { defined, live } = plan.info;
  for (const warning of plan.warnings) context.warn(warning);
  if (!live && plan.running && !changed.has("running") && existing.outputs.state !== "shutoff") {
    context.warn("The VM has been shut down, and will be started.");
  }
  if (!live || !plan.running) return;

  const disks = plan.disks && (await Promise.all(plan.disks.map((disk) => withExpectedKind(host, disk))));
  const livePlan = planLive(live, editDomain(defined, live, { ...plan, disks }), plan);
  const reasons = restartReasons(plan, livePlan);
  const needGuest = livePlan.steps.filter(({ action }) => action.guest);
  if (reasons.length > 0) context.warn(restartWarning(inputs, reasons));
  else if (needGuest.length > 0 && inputs.restart !== "never") {
    const what = [...new Set(needGuest.map(({ input }) => input))].join(" and ");
    context.warn(
      `The change to ${what} needs the running guest's help. If it gives none, the VM is restarted.`,
    );
  }
}

function uniqueValues({ name, nics = [], disks = [] }: Inputs, outputs: Partial<Outputs>): string[] {
  const macs = [...(outputs.macs ?? []), ...nics.flatMap(({ mac }) => mac?.toLowerCase() ?? [])];
  const attached = outputs[STORED.managed]?.disks.filter(({ origin }) => origin !== "made") ?? [];
  const volumes = [...disks.flatMap(({ volume }) => volume ?? []), ...attached.map(({ path }) => path)];
  return [
    ...(name === undefined ? [] : [`name ${name}`]),
    ...macs.map((mac) => `MAC ${mac}`),
    ...volumes.map((volume) => `volume ${volume}`),
  ];
}

function dataLost({ outputs }: ExistingVm): string[] {
  const made = outputs[STORED.managed]?.disks.filter(({ origin }) => origin === "made") ?? [];
  return made.map(({ name, path }) => `the disk "${name}" (${path})`);
}

export const diff: Diff<Inputs, Outputs, Host> = {
  inputs: diffInputs,
  withService: diffWithHost,
  uniqueValues,
  dataLost,
};
