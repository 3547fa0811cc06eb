import { posix } from "node:path";
import type { CreateContext } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { LibvirtError } from "../rpc";
import { allocate, bytesOfGiB, findVolume, holdsFiles, openPool } from "../storage";
import { checkName } from "./check";
import type { InputsWithDefaults, Outputs } from "./fields";
import { outputsOf, requireVolume } from "./read";

export async function create(
  context: CreateContext<Host, Outputs>,
  inputs: InputsWithDefaults,
): Promise<Outputs> {
  const { session: host, name } = context;
  const pool = await openPool(host, inputs.pool, "pool");
  checkName(pool, name);
  const format = holdsFiles(pool) ? inputs.format : "raw";
  const refuseIfTaken = async () => {
    const other = await findVolume(host, pool, name);
    if (other) throw new TakenError(`The name "${name}"`, other.path);
  };
  const path = await context.createOnce(async () => {
    await refuseIfTaken();
    // A volume can carry no mark. This note, that its name was free a moment before, stands in for one.
    const path = posix.join(pool.folder ?? "", name);
    await context.note("path", path);
    try {
      await allocate(host, pool, name, format, bytesOfGiB(inputs.sizeGiB));
      return path;
    } catch (error) {
      if (!(error instanceof LibvirtError)) throw error;
      await context.note("path", undefined);
      await refuseIfTaken();
      throw error;
    }
  });
  context.record({ name, pool: pool.name, path, format });
  return outputsOf(await requireVolume(host, path), format);
}
