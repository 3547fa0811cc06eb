import { isDeepStrictEqual } from "node:util";
import type { Diff, Existing } from "../../lifecycle/definition";
import { hasUnknown } from "../../lifecycle/paths";
import type { Host } from "../host";
import { poolWithId } from "./api";
import { refuseIfHoldsVolumes } from "./delete";
import { type Inputs, normalizeSource, type Outputs, type Source } from "./fields";
import { folderOf } from "./xml";

/** A VM's disks name the pool's user and secret too, so those cannot change under them. */
const REPLACING = ["name", "devices", "host", "dir", "username", "secretUuid"] as const;

function isOtherStorage(
  { inputs, outputs, imported, name }: Existing<Inputs, Outputs>,
  given: Source | string,
) {
  if (typeof given === "string" || REPLACING.some((key) => hasUnknown(given[key]))) return true;
  const [before, after, real] = [
    normalizeSource(inputs.source ?? {}),
    normalizeSource(given),
    outputs.__source,
  ];
  return REPLACING.some((key) => {
    if ([before[key], real?.[key]].some((value) => isDeepStrictEqual(value, after[key]))) return false;
    const mayBeLeftOut = imported || key === "devices" || (key === "name" && before.name === name);
    return after[key] !== undefined || !mayBeLeftOut;
  });
}

export const diff: Diff<Inputs, Outputs, Host> = {
  inputs(existing, _inputs, changes) {
    if (changes.get("source") && isOtherStorage(existing, changes.given.source ?? {}))
      changes.set("source", "replace");
  },

  async withService({ session: host }, { existing, deleteFirst }) {
    const pool = deleteFirst && (await poolWithId(host, existing.id));
    if (pool && pool.active) await refuseIfHoldsVolumes(host, pool, "replaced");
  },

  uniqueValues(inputs, { path, __source: source = inputs.source }) {
    const storage = path ?? folderOf({ ...inputs, source, type: source?.hosts ? "rbd" : inputs.type });
    return [
      ...(inputs.name === undefined ? [] : [`name ${inputs.name}`]),
      ...(storage === undefined ? [] : [`storage ${storage}`]),
      ...(source?.devices ?? []).map((device) => `device ${device}`),
    ];
  },
};
