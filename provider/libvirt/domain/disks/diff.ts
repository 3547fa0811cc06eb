/** What a change to `disks` or `pool` does. Nothing is asked. */
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { InputChanges } from "../../../lifecycle/definition";
import { UNKNOWN } from "../../../lifecycle/paths";
import { isSamePool } from "../../storage";
import { type Disk, type ExistingVm, type InputName, type Inputs, STORED } from "../fields";
import type { DiskRecord } from "../metadata";
import { cloneFor, formatFor, type NamedDisk, namedDisks } from "./list";
import { detachWarning } from "./plan";
import { hasOtherImage, rebuildEffect } from "./rebuild";

export function staysInPool(disk: NamedDisk, record?: DiskRecord, before?: NamedDisk): boolean {
  const spellings = [before?.pool, record?.pool, record && posix.dirname(record.path)];
  return spellings.some((pool) => pool !== undefined && isSamePool(pool, disk.pool));
}

/** The input that asks for another format or pool than the disk has, if any does. */
function replacingInput(before: NamedDisk, after: NamedDisk, record?: DiskRecord): InputName | undefined {
  if (record?.origin === "adopted")
    return after.format !== undefined && after.format !== record.format ? "disks" : undefined;
  if (formatFor(before, record) !== formatFor(after, record)) return "disks";
  return staysInPool(after, record, before) ? undefined : (after.poolField[0] as InputName);
}

/** What the VM sees of its disks. */
function asAttached(inputs: Inputs) {
  return namedDisks(inputs).map(({ name, volume, pool, sizeGiB, bus, format }) =>
    volume === undefined ? { name, sizeGiB, bus } : { name, volume, pool, bus, format },
  );
}

/** The program's disks with their unknowns in place. An unknown differs from every value, as it may. */
export function withUnknowns(inputs: Inputs, { given }: Pick<InputChanges<Inputs>, "given">): Inputs {
  const entries = (given.disks === UNKNOWN ? [UNKNOWN] : (given.disks ?? [])) as (Disk | string)[];
  const disks = entries.map((disk) => (typeof disk === "string" ? { image: UNKNOWN, pool: UNKNOWN } : disk));
  return { disks, pool: given.pool === UNKNOWN ? UNKNOWN : inputs.pool };
}

const ownDisks = (inputs: Inputs) => namedDisks(inputs).filter(({ volume }) => volume === undefined);

/** @returns The warnings that hold only if the VM is not replaced. */
export function diffDisks(existing: ExistingVm, inputs: Inputs, changes: InputChanges<Inputs>): string[] {
  if (existing.outputs[STORED.incomplete] || (existing.imported && inputs.disks === undefined)) return [];
  const looksTheSame = isDeepStrictEqual(asAttached(existing.inputs), asAttached(inputs));
  if (changes.get("disks") && looksTheSame) changes.set("disks", "state");
  if (changes.get("pool") && !looksTheSame) changes.set("disks", "update");

  const after = ownDisks(withUnknowns(inputs, changes));
  const hasUnknownName = changes.unknown.some(
    ([input, , key = "name"]) => input === "disks" && key === "name",
  );
  // With an unknown among the inputs the host is not asked, and so gives none of its warnings.
  const hasUnknown = changes.unknown.length > 0;
  const warnings: string[] = [];
  for (const old of ownDisks(existing.inputs)) {
    const disk = after.find(({ name }) => name === old.name);
    const record = existing.outputs[STORED.managed]?.disks.find(({ name }) => name === old.name);
    const input = disk ? replacingInput(old, disk, record) : hasUnknownName && "disks";
    if (input) {
      changes.set(input, "replace");
    } else if (!disk) {
      if (record && hasUnknown) warnings.push(detachWarning(record));
    } else if (!hasOtherImage(old, disk, record)) {
      if (disk.image === undefined || record?.origin !== "made" || cloneFor(old) === cloneFor(disk)) continue;
      warnings.push(
        `disks[${disk.index}].clone only counts when a disk is made, so "${disk.name}" stays as it is.`,
      );
    } else if (record?.cdrom || changes.given.onImageChange === "rebuild") {
      if (changes.get("disks") !== "replace") changes.set("disks", "update");
      if (!record || record.cdrom || !hasUnknown) continue;
      const isSure = disk.image !== UNKNOWN && disk.checksum !== UNKNOWN;
      warnings.push(
        `${isSure ? "The" : "If its image turns out to differ, the"} disk ${rebuildEffect(record)}.`,
      );
    } else {
      changes.set("disks", "replace");
      changes.warn(
        `Another image for the disk "${disk.name}" replaces the VM. To make only that disk again, and keep the ` +
          'VM and its other disks, set onImageChange: "rebuild".',
      );
    }
  }
  return warnings;
}
