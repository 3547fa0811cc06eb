/** One create or update: what it involves, worked out without changing anything. The preview shares it. */
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import type { Change } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { hasDrive, seedChanges } from "../../seed";
import { type NamedDisk, namedDisks, sameImage, volumeName } from "./disk-list";
import { type PlannedDisk, planDisks, type PoolFinder } from "./disk-plan";
import type { Outputs } from "./outputs";
import {
  DEFAULT_POOL,
  DEFAULT_SHUTDOWN_SECONDS,
  type Input,
  type Inputs,
  schema,
  SEED_INPUTS,
} from "./schema";
import { type Sight, Vm } from "./vm";
import { strayMaximumMiB } from "./xml/compute";
import { type Attachment, defaultBus } from "./xml/disks";
import { hasUnnamedNvram } from "./xml/firmware";
import type { LivePlan, Request } from "./xml/hardware";
import {
  type DiskRecord,
  holdingsOf,
  isRestartPending,
  type Ledger,
  ledgerOf,
  readLedger,
  revisionOf,
} from "./xml/ledger";

export const ALL_INPUTS: ReadonlySet<Input> = new Set(Object.keys(schema.shape) as Input[]);

export interface Order extends Change<Inputs, Outputs> {
  repair?: boolean;
  failedUpdates?: Inputs[];
}

export interface Job {
  vm: Vm;
  inputs: Inputs;
  sight: Sight;
  ledger: Ledger;
  /** Lacks the disks and the drive, which have yet to be made. */
  request: Request;
  disks?: PlannedDisk[];
  /** The VM gets a seed, for the first time or anew. `path` is its drive's. */
  seed?: { instanceId: string; path?: string };
  /** Whether the VM is to be running afterwards. An imported one that leaves this open stays as it is. */
  running: boolean;
  newName?: string;
  warnings: string[];
}

export const shutdownSeconds = (inputs: Inputs): number =>
  inputs.shutdownTimeoutSeconds ?? DEFAULT_SHUTDOWN_SECONDS;

/** The seed's inputs that differ in a way that the guest would see. One left out of an imported VM is unmanaged. */
export function changedSeedInputs({ existing, inputs }: Pick<Order, "existing" | "inputs">): string[] {
  const released = SEED_INPUTS.filter((input) => existing.imported && inputs[input] === undefined);
  const kept = Object.fromEntries(released.map((input) => [input, existing.inputs[input]]));
  return seedChanges(existing.inputs, { ...inputs, ...kept }, inputs.name ?? existing.name);
}

async function planSeed(
  vm: Vm,
  sight: Sight,
  ledger: Ledger,
  order: Order,
  findPool: PoolFinder,
): Promise<Job["seed"]> {
  const { inputs, existing } = order;
  const differs = changedSeedInputs(order).length > 0 || existing.outputs.__seedAhead;
  if (!ledger.building && !(differs && inputs.onSeedChange === "reseed")) return undefined;
  const instanceId = ledger.building ? vm.uuid : randomUUID();
  if (!hasDrive(inputs)) return { instanceId };
  const { pool = DEFAULT_POOL } = inputs;
  const folder = (await findPool(vm.host, pool, "pool"))?.folder ?? pool;
  const name = volumeName({ name: sight.name, uuid: vm.uuid }, `seed-${instanceId.slice(0, 8)}`, "iso");
  return { instanceId, path: posix.join(folder, name) };
}

export function detachWarning({ name, path }: DiskRecord): string {
  return `The disk "${name}" is no longer listed, and is detached. Its volume ${path} is kept, and is yours to delete.`;
}

function diskWarnings(ledger: Ledger, disks: PlannedDisk[]): string[] {
  const leaving = ledger.disks.filter(
    ({ path }) => !disks.some(({ attachment }) => attachment.path === path),
  );
  return [...disks.flatMap(({ warning }) => warning ?? []), ...leaving.map(detachWarning)];
}

/** An update that failed after its definition has left a disk of which state's inputs know nothing. */
function refuseOtherImage({ existing, inputs, failedUpdates = [] }: Order, ledger: Ledger): void {
  const isNew = ({ name }: NamedDisk) => !namedDisks(existing.inputs).some((old) => old.name === name);
  const isMade = ({ name }: NamedDisk) =>
    ledger.disks.some((one) => one.name === name && one.origin === "made");
  for (const disk of namedDisks(inputs).filter(
    (one) => one.volume === undefined && isNew(one) && isMade(one),
  )) {
    const tried = failedUpdates.flatMap(namedDisks).filter(({ name }) => name === disk.name);
    if (tried.length === 0 || tried.some((earlier) => sameImage(earlier, disk))) continue;
    throw new InputError(
      ["disks", disk.index, "image"],
      "differs from the one that the last, unfinished update made this disk from. Rename the disk to get a new one.",
    );
  }
}

async function refuseRename(vm: Vm, { defined, live }: Sight, name: string, staysUp: boolean): Promise<void> {
  if (live && staysUp) {
    throw new InputError(
      "name",
      'cannot change while the VM runs. Set running: false, or leave out restart: "never".',
    );
  }
  if (!live && hasUnnamedNvram(defined)) {
    throw new InputError(
      "name",
      "cannot change while this EFI VM is off, since the host's libvirt would lose its NVRAM. Start it first.",
    );
  }
  if (await Vm.find(vm.host, name))
    throw new InputError("name", `"${name}" is taken by another VM. Choose another.`);
}

export async function planJob(vm: Vm, order: Order, findPool: PoolFinder): Promise<Job> {
  const { existing, inputs, failedUpdates = [] } = order;
  const { imported } = existing;
  const sight = await vm.look();
  const ledger = ledgerOf(sight.defined, existing.outputs.__holdings, imported);
  // Someone has erased the ledger, which is no reason for a restart.
  if (!readLedger(sight.defined)) ledger.revision = revisionOf(sight.live);
  const mended: Input[] = order.repair ? ["autostart"] : [];
  if (order.repair && strayMaximumMiB(sight.defined, imported)) mended.push("memoryMiB");
  const asked = ledger.building ? ALL_INPUTS : [...order.changed, ...mended];
  const changed = new Set([...asked].filter((input) => !imported || inputs[input] !== undefined));
  // The boot order is written with the disks, and `extraXml` may have one of its own.
  const writesDisks =
    changed.has("disks") || ((order.repair || changed.has("extraXml")) && inputs.disks !== undefined);
  const running = inputs.running ?? sight.live !== undefined;
  const newName = changed.has("name") && inputs.name !== sight.name ? inputs.name : undefined;
  if (newName !== undefined) await refuseRename(vm, sight, newName, running && inputs.restart === "never");
  refuseOtherImage(order, ledger);
  const disks = writesDisks
    ? await planDisks({ vm, sight, ledger, findPool }, namedDisks(inputs))
    : undefined;
  return {
    vm,
    inputs,
    sight,
    ledger,
    running,
    newName,
    request: {
      inputs,
      imported,
      changed,
      capabilities: vm.host.capabilities,
      holdings: holdingsOf(ledger),
      earlierExtraXml: [existing.inputs, ...failedUpdates].map(({ extraXml }) => extraXml),
    },
    disks,
    warnings: disks ? diskWarnings(ledger, disks) : [],
    seed: await planSeed(vm, sight, ledger, order, findPool),
  };
}

/** The job's request, given the disks as they have turned out. */
export function fullRequest({ request, disks, seed }: Job, attachments: Attachment[]): Request {
  const withBus = (attachment: Attachment, index: number) => ({
    ...attachment,
    bus: disks?.[index]?.disk.bus ?? (request.imported ? undefined : defaultBus(attachment)),
  });
  return { ...request, disks: disks && attachments.map(withBus), drive: seed && { path: seed.path } };
}

/** Why a running VM has to be restarted to be as the program says. */
export function restartReasons({ sight, seed, newName }: Job, { restartFor }: LivePlan): string[] {
  return [
    ...restartFor,
    ...(seed ? ["the seed"] : []),
    ...(newName === undefined ? [] : ["name"]),
    ...(isRestartPending(sight.defined, sight.live) ? ["an earlier change"] : []),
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
