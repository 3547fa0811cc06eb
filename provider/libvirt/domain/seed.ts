/** When a VM gets a seed, and what a change to the seed does. provider/seed makes the seed itself. */
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import type { InputChanges } from "../../lifecycle/definition";
import { UNKNOWN } from "../../lifecycle/paths";
import { hasDrive, seedChanges, seedMethod, usesIgnition } from "../../seed";
import type { Host } from "../host";
import { checkPool, createWithContent, findPool, holdsFiles, openPool, stagingPoolOf } from "../storage";
import { DEFAULT_POOL, stemIn, volumeName } from "./disks/list";
import type { PlannedDisk, PoolFinder } from "./disks/plan";
import { type ExistingVm, fields, INPUT_NAMES, type Inputs, STORED } from "./fields";
import type { FoundVm, VmChange } from "./plan";
import { changesAddresses, mayChangeAddresses } from "./static-addresses";

export const SEED_INPUTS = INPUT_NAMES.filter((input) => fields[input].subjectTo === "onSeedChange");

export interface PlannedSeed {
  instanceId: string;
  /** Of its drive, if it needs one. */
  path?: string;
  /** qemu-nbd writes it into a disk as that is made. */
  offline: boolean;
}

/** The seed's inputs that differ in a way that the guest would see. One left out of an imported VM is unmanaged. */
function changedSeedInputs(existing: ExistingVm, inputs: Inputs): string[] {
  const unmanaged = SEED_INPUTS.filter((input) => existing.imported && inputs[input] === undefined);
  const kept = Object.fromEntries(unmanaged.map((input) => [input, existing.inputs[input]]));
  const changed = seedChanges(existing.inputs, { ...inputs, ...kept }, inputs.name ?? existing.name);
  return changesAddresses(existing, inputs.nics) ? [...changed, "nics"] : changed;
}

export function diffSeed(existing: ExistingVm, inputs: Inputs, changes: InputChanges<Inputs>): void {
  const edited = SEED_INPUTS.filter((input) => changes.get(input) === "update");
  const hasUnknownNics = changes.unknown.some(([name]) => name === "nics");
  if (
    hasUnknownNics
      ? mayChangeAddresses(existing, changes.given.nics)
      : changesAddresses(existing, inputs.nics)
  )
    edited.push("nics");
  if (existing.outputs[STORED.incomplete] || edited.length === 0) return;
  const unknown = edited.filter((input) => changes.unknown.some(([name]) => name === input));
  const differing = changedSeedInputs(existing, inputs);
  const mayDiffer = differing.length + unknown.length > 0;
  const { onSeedChange } = inputs;

  if (mayDiffer && changes.given.onSeedChange === UNKNOWN) {
    changes.set("onSeedChange", "replace");
  } else if (!mayDiffer || onSeedChange === "ignore") {
    // `user` is also whom `connection` logs in as.
    for (const input of edited) if (input !== "user" && input !== "nics") changes.set(input, "state");
  } else if (onSeedChange === "replace") {
    for (const input of differing.length > 0 ? edited : unknown) changes.set(input, "replace");
  } else if (differing.length === 0) {
    const outcome = onSeedChange
      ? "the VM is seeded again and restarted"
      : "the change is refused until onSeedChange is set";
    changes.warn(
      `${unknown.join(" and ")} cannot be known yet. If the seed turns out to differ, ${outcome}.`,
    );
  } else {
    const both = [existing.inputs, inputs];
    const usesNbd = both.some((settings) => seedMethod(settings) === "qemu-nbd");
    const runsOnce = usesNbd ? "qemu-nbd" : both.some(usesIgnition) && "Ignition";
    if (onSeedChange === "reseed" && !runsOnce) return;
    const reseed = runsOnce
      ? ""
      : '"reseed" keeps the disks and runs the first-boot modules again after a restart; ';
    changes.refuse(
      edited.find((input) => differing.includes(input)) ?? edited[0] ?? "seed",
      `changes the seed, which a guest reads only at its first boot${runsOnce ? `, and ${runsOnce} cannot reseed` : ""}. ` +
        `Say what should happen with onSeedChange: ${reseed}"replace" builds a new VM and destroys this one's disks; ` +
        '"ignore" leaves the guest as it is.',
    );
  }
}

/** Of the disks that the VM has, qemu-nbd seeded the first that has an image and is no CD-ROM. */
function rebuildsSeededDisk(disks: PlannedDisk[]): boolean {
  const seeded = disks.find(
    ({ disk, record, create, replaces }) =>
      disk.image !== undefined && (replaces ? !replaces.cdrom : !create && !record.cdrom),
  );
  return seeded?.replaces !== undefined;
}

/** QEMU reads an Ignition config only from a file. */
async function seedPoolOf(host: Host, inputs: Inputs): Promise<string> {
  const { pool: reference = DEFAULT_POOL } = inputs;
  const pool = usesIgnition(inputs) ? await findPool(host, reference) : undefined;
  return pool && !holdsFiles(pool) ? stagingPoolOf(host) : reference;
}

/** Says in a preview which pools the seed's drive goes to, or through. */
export async function checkSeedPool(
  host: Host,
  { pool: reference = DEFAULT_POOL, ...inputs }: Inputs,
): Promise<void> {
  const pool = await checkPool(host, reference, "pool");
  if (pool && !holdsFiles(pool) && (pool.type === "rbd" || usesIgnition(inputs)))
    await checkPool(host, await stagingPoolOf(host), "pool");
}

/** The seed that the VM gets, for the first time or anew. */
export async function planSeed(
  { vm, info, metadata }: FoundVm,
  { existing, inputs }: VmChange,
  findPool: PoolFinder,
  disks: PlannedDisk[] = [],
): Promise<PlannedSeed | undefined> {
  const differs =
    changedSeedInputs(existing, inputs).length > 0 || existing.outputs[STORED.hasUnrecordedSeed];
  // cloud-init needs nothing new for a rebuilt disk, whose first boot reads the drive that the VM has.
  const offline = seedMethod(inputs) === "qemu-nbd" && (metadata.incomplete || rebuildsSeededDisk(disks));
  if (!metadata.incomplete && !offline && !(differs && inputs.onSeedChange === "reseed")) return undefined;
  const instanceId = metadata.incomplete ? vm.uuid : randomUUID();
  if (!hasDrive(inputs)) return { instanceId, offline };
  const reference = await seedPoolOf(vm.host, inputs);
  const pool = await findPool(vm.host, reference, "pool");
  const name = volumeName(stemIn(pool, info.name), vm.uuid, `seed-${instanceId.slice(0, 8)}`, "iso");
  return { instanceId, offline, path: posix.join(pool?.folder ?? reference, name) };
}

export async function storeDrive(host: Host, inputs: Inputs, path: string, content: Buffer): Promise<void> {
  const pool = await openPool(host, await seedPoolOf(host, inputs), "pool");
  await createWithContent(
    host,
    { pool, name: posix.basename(path), format: "raw", overwrite: true },
    content,
  );
}
