import { posix } from "node:path";
import type { CreateContext } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { LibvirtError } from "../rpc";
import { allocate, bytesOfGiB, findVolume, openPool } from "../storage";
import type { InputsWithDefaults, Outputs } from "./fields";
import { outputsOf, requireVolume } from "./read";

export async function create(
  context: CreateContext<Host, Outputs>,
  inputs: InputsWithDefaults,
): Promise<Outputs> {
  const { session: host, name } = context;
  const { format, sizeGiB } = inputs;
  const pool = await openPool(host, inputs.pool, "pool");
  const refuseIfTaken = async () => {
    const other = await findVolume(host, pool, name);
    if (other) throw new TakenError(`The name "${name}"`, other.path);
  };
  const path = await context.createOnce(async () => {
    await refuseIfTaken();
    // A volume can carry no mark. This note, that its name was free a moment before, stands in for one.
    await context.note("path", posix.join(pool.folder ?? "", name));
    try {
      return (await allocate(host, pool, name, format, bytesOfGiB(sizeGiB))).key;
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
