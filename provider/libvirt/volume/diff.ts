import { posix } from "node:path";
import { formatBytes } from "../../images/size";
import type { Diff } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import {
  bytesOfGiB,
  checkPool,
  diskTypeOf,
  growthProblem,
  isRoundedUp,
  lookUpVolume,
  sizeOf,
  startingPool,
} from "../storage";
import { refuseIfInUse } from "./delete";
import type { Inputs, Outputs } from "./fields";
import { formatOf, isItsPool, poolReferences } from "./read";

function shrinkProblem(path: string, sizeGiB: number, presentBytes: number): string | undefined {
  if (bytesOfGiB(sizeGiB) >= presentBytes || isRoundedUp(path, bytesOfGiB(sizeGiB), presentBytes))
    return undefined;
  return (
    `${sizeGiB} is smaller than the volume's ${formatBytes(presentBytes)}. Volumes only grow: set it to ` +
    `${presentBytes / 2 ** 30} or more, or change the name to get a new, empty volume.`
  );
}

export const diff: Diff<Inputs, Outputs, Host> = {
  inputs({ id, outputs }, { pool, sizeGiB }, changes) {
    if (changes.get("format") && diskTypeOf(id) !== "file") changes.set("format", "state");
    if (changes.get("pool") && pool !== undefined && isItsPool(pool, outputs)) changes.set("pool", "state");
    const problem = changes.get("sizeGiB") && shrinkProblem(id, sizeGiB, outputs.sizeBytes ?? 0);
    if (problem) changes.refuse("sizeGiB", problem);
  },

  async withService({ session: host }, { existing, inputs, changed, replacing, deleteFirst }) {
    const volume = await startingPool(host, checkPool, "pool", () => lookUpVolume(host, existing.id));
    if (!volume) return;
    if (changed.has("pool") && inputs.pool === volume.pool) {
      throw new InputError(
        "pool",
        "is a new name for the pool that the volume is in. Run `pulumi refresh` first.",
      );
    }
    if (deleteFirst) await refuseIfInUse(host, volume);
    if (replacing) return;
    const problem =
      shrinkProblem(volume.path, inputs.sizeGiB, sizeOf(volume, formatOf(existing, volume))) ??
      growthProblem(volume, bytesOfGiB(inputs.sizeGiB));
    if (problem) throw new InputError("sizeGiB", problem);
  },

  uniqueValues({ name, pool }, outputs) {
    if (name === undefined) return [];
    const pools = [...(pool === undefined ? [] : [pool]), ...poolReferences(outputs)];
    return [...new Set(pools.map((one) => `name ${posix.join(one, name)}`))];
  },

  dataLost: ({ id }) => [`the data in ${id}`],
};
