/** What a change to the disks or the seed does, beyond what the table of fields can say. Nothing is asked. */
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Existing, InputChanges } from "../../lifecycle/definition";
import { UNKNOWN } from "../../lifecycle/paths";
import { seedMethod } from "../../seed";
import { isSamePool } from "../storage";
import { cloneFor, formatFor, type NamedDisk, namedDisks, sameImage } from "./disk-list";
import { changedSeedInputs, detachWarning } from "./job";
import type { Outputs } from "./outputs";
import { type Disk, type Input, type Inputs, SEED_INPUTS } from "./schema";
import type { DiskRecord } from "./xml/ledger";

type Known = Existing<Inputs, Outputs>;

function isMoved(before: NamedDisk, after: NamedDisk, record: DiskRecord | undefined): boolean {
  const spellings = [before.pool, record?.pool, record && posix.dirname(record.path)];
  return !spellings.some((pool) => pool !== undefined && isSamePool(pool, after.pool));
}

/** The input that asks for another disk than the one that exists, if any does. */
function replacingInput(
  before: NamedDisk,
  after: NamedDisk,
  record: DiskRecord | undefined,
): Input | undefined {
  const adopted = record?.origin === "adopted";
  // An imported disk's image cannot be read back, so stating or dropping it is taken as given.
  const isTakenAsGiven = adopted && (before.image === undefined || after.image === undefined);
  if (!isTakenAsGiven && !sameImage(before, after)) return "disks";
  if (adopted) return after.format !== undefined && after.format !== record.format ? "disks" : undefined;
  if (formatFor(before) !== formatFor(after)) return "disks";
  return isMoved(before, after, record) ? (after.poolField[0] as Input) : undefined;
}

/** What the VM sees of its disks. */
function attachedForm(inputs: Inputs) {
  return namedDisks(inputs).map(({ name, volume, pool, sizeGiB, bus, format }) =>
    volume === undefined ? { name, sizeGiB, bus } : { name, volume, pool, bus, format },
  );
}

/** The program's disks with their unknowns in place. An unknown differs from every value, as it may. */
function statedDisks(inputs: Inputs, { given }: InputChanges<Inputs>): NamedDisk[] {
  const entries = (given.disks === UNKNOWN ? [UNKNOWN] : (given.disks ?? [])) as (Disk | string)[];
  const disks = entries.map((disk) => (typeof disk === "string" ? { image: UNKNOWN, pool: UNKNOWN } : disk));
  return namedDisks({ disks, pool: given.pool === UNKNOWN ? UNKNOWN : inputs.pool });
}

function compareDisks(known: Known, inputs: Inputs, verdicts: InputChanges<Inputs>): void {
  if (known.outputs.__building || (known.imported && inputs.disks === undefined)) return;
  const sameForm = isDeepStrictEqual(attachedForm(known.inputs), attachedForm(inputs));
  if (verdicts.get("disks") && sameForm) verdicts.set("disks", "state");
  if (verdicts.get("pool") && !sameForm) verdicts.set("disks", "update");

  const after = statedDisks(inputs, verdicts).filter(({ volume }) => volume === undefined);
  const hidesAName = verdicts.unknown.some(([input, , key = "name"]) => input === "disks" && key === "name");
  for (const old of namedDisks(known.inputs).filter(({ volume }) => volume === undefined)) {
    const disk = after.find(({ name }) => name === old.name);
    const record = known.outputs.__holdings?.disks.find(({ name }) => name === old.name);
    const input = disk ? replacingInput(old, disk, record) : hidesAName && "disks";
    if (input) verdicts.set(input, "replace");
    else if (!disk && record && verdicts.unknown.length > 0) verdicts.warn(detachWarning(record));
    else if (disk?.image !== undefined && record?.origin === "made" && cloneFor(old) !== cloneFor(disk)) {
      verdicts.warn(
        `disks[${disk.index}].clone only counts when a disk is made, so "${disk.name}" stays as it is.`,
      );
    }
  }
}

function compareSeed(known: Known, inputs: Inputs, verdicts: InputChanges<Inputs>): void {
  const stated = SEED_INPUTS.filter((input) => verdicts.get(input) === "update");
  const unknown = stated.filter((input) => verdicts.unknown.some(([name]) => name === input));
  const changes = changedSeedInputs({ existing: known, inputs });
  const { onSeedChange } = inputs;
  if (known.outputs.__building || stated.length === 0) return;

  const mayDiffer = changes.length + unknown.length > 0;
  if (mayDiffer && verdicts.given.onSeedChange === UNKNOWN) {
    verdicts.set("onSeedChange", "replace");
  } else if (!mayDiffer || onSeedChange === "ignore") {
    // `user` is also whom `connection` logs in as.
    for (const input of stated) if (input !== "user") verdicts.set(input, "state");
  } else if (onSeedChange === "replace") {
    for (const input of changes.length > 0 ? stated : unknown) verdicts.set(input, "replace");
  } else if (changes.length === 0) {
    const outcome = onSeedChange
      ? "the VM is seeded again and restarted"
      : "the change is refused until onSeedChange is set";
    verdicts.warn(
      `${unknown.join(" and ")} cannot be known yet. If the seed turns out to differ, ${outcome}.`,
    );
  } else {
    const offline = [known.inputs, inputs].some((settings) => seedMethod(settings) === "qemu-nbd");
    const reseed = offline
      ? ""
      : '"reseed" keeps the disks and runs the first-boot modules again after a restart; ';
    if (onSeedChange === "reseed" && !offline) return;
    verdicts.refuse(
      stated.find((input) => changes.includes(input)) ?? stated[0] ?? "seed",
      `changes the seed, which a guest reads only at its first boot${offline ? ", and qemu-nbd cannot reseed" : ""}. ` +
        `Say what should happen with onSeedChange: ${reseed}"replace" builds a new VM and destroys this one's disks; ` +
        '"ignore" leaves the guest as it is.',
    );
  }
}

/** With an unknown among the inputs there is no `review`, which would say whether the VM restarts. */
const MAY_RESTART: Input[] = [
  ...([
    "name",
    "type",
    "machine",
    "vcpus",
    "maxVcpus",
    "cpuMode",
    "memoryMiB",
    "firmware",
    "loader",
  ] as const),
  ...(["vnc", "console", "guestAgent", "extraXml"] as const),
];

export function compare(known: Known, inputs: Inputs, verdicts: InputChanges<Inputs>): void {
  // What the program leaves to the host is settled when the VM is made.
  for (const input of ["arch", "type", "machine"] as const) {
    const isUnknown = verdicts.unknown.some(([name]) => name === input);
    if (inputs[input] === undefined && !isUnknown && verdicts.get(input)) verdicts.set(input, "state");
  }
  compareDisks(known, inputs, verdicts);
  compareSeed(known, inputs, verdicts);

  const restarts = inputs.restart !== "never" && inputs.running !== false;
  if (restarts && known.outputs.restartPending) verdicts.set("restart", "update");
  const doubtful = MAY_RESTART.filter((input) => verdicts.get(input) === "update");
  if (restarts && verdicts.unknown.length > 0 && doubtful.length > 0) {
    verdicts.warn(`The VM may be restarted for ${doubtful.join(" and ")}.`);
  }
}
