/** What a change to `disks` or `pool` does. Nothing is asked. */
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { InputChanges } from "../../../lifecycle/definition";
import { UNKNOWN } from "../../../lifecycle/paths";
import { isSamePool } from "../../storage";
import { type Disk, type ExistingVm, type InputName, type Inputs, STORED } from "../fields";
import type { DiskRecord } from "../metadata";
import { cloneFor, formatFor, type NamedDisk, namedDisks, sameImage } from "./list";
import { detachWarning } from "./plan";

/** The input that asks for another disk than the one that exists, if any does. */
function replacingInput(before: NamedDisk, after: NamedDisk, record?: DiskRecord): InputName | undefined {
  const adopted = record?.origin === "adopted";
  // An imported disk's image cannot be read back, so stating or dropping it is taken as given.
  const isTakenAsGiven = adopted && (before.image === undefined || after.image === undefined);
  if (!isTakenAsGiven && !sameImage(before, after)) return "disks";
  if (adopted) return after.format !== undefined && after.format !== record.format ? "disks" : undefined;
  if (formatFor(before) !== formatFor(after)) return "disks";
  const poolSpellings = [before.pool, record?.pool, record && posix.dirname(record.path)];
  const staysInPool = poolSpellings.some((pool) => pool !== undefined && isSamePool(pool, after.pool));
  return staysInPool ? undefined : (after.poolField[0] as InputName);
}

/** What the VM sees of its disks. */
function asAttached(inputs: Inputs) {
  return namedDisks(inputs).map(({ name, volume, pool, sizeGiB, bus, format }) =>
    volume === undefined ? { name, sizeGiB, bus } : { name, volume, pool, bus, format },
  );
}

/** The program's disks with their unknowns in place. An unknown differs from every value, as it may. */
function withUnknowns(inputs: Inputs, { given }: InputChanges<Inputs>): Inputs {
  const entries = (given.disks === UNKNOWN ? [UNKNOWN] : (given.disks ?? [])) as (Disk | string)[];
  const disks = entries.map((disk) => (typeof disk === "string" ? { image: UNKNOWN, pool: UNKNOWN } : disk));
  return { disks, pool: given.pool === UNKNOWN ? UNKNOWN : inputs.pool };
}

const ownDisks = (inputs: Inputs) => namedDisks(inputs).filter(({ volume }) => volume === undefined);

export function diffDisks(existing: ExistingVm, inputs: Inputs, changes: InputChanges<Inputs>): void {
  if (existing.outputs[STORED.incomplete] || (existing.imported && inputs.disks === undefined)) return;
  const looksTheSame = isDeepStrictEqual(asAttached(existing.inputs), asAttached(inputs));
  if (changes.get("disks") && looksTheSame) changes.set("disks", "state");
  if (changes.get("pool") && !looksTheSame) changes.set("disks", "update");

  const after = ownDisks(withUnknowns(inputs, changes));
  const hasUnknownName = changes.unknown.some(
    ([input, , key = "name"]) => input === "disks" && key === "name",
  );
  for (const old of ownDisks(existing.inputs)) {
    const disk = after.find(({ name }) => name === old.name);
    const record = existing.outputs[STORED.managed]?.disks.find(({ name }) => name === old.name);
    const input = disk ? replacingInput(old, disk, record) : hasUnknownName && "disks";
    if (input) changes.set(input, "replace");
    else if (!disk && record && changes.unknown.length > 0) changes.warn(detachWarning(record));
    else if (disk?.image !== undefined && record?.origin === "made" && cloneFor(old) !== cloneFor(disk)) {
      changes.warn(
        `disks[${disk.index}].clone only counts when a disk is made, so "${disk.name}" stays as it is.`,
      );
    }
  }
}
