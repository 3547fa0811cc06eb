import type { Context, Update } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { bytesOfGiB, growVolume, openPool, startingPool } from "../storage";
import type { Inputs, Outputs } from "./fields";
import { formatOf, outputsOf, requireVolume } from "./read";

export async function update(
  { session: host }: Context<Host>,
  { existing, inputs }: Update<Inputs, Outputs>,
) {
  const find = () => requireVolume(host, existing.id);
  const volume = (await startingPool(host, openPool, "pool", find)) ?? (await find());
  const format = formatOf(existing, volume);
  if (format !== "qcow2" && format !== "raw") {
    throw new InputError("sizeGiB", `only qcow2 and raw volumes can grow, and this one is ${format}.`);
  }
  return outputsOf(await growVolume(host, volume, format, bytesOfGiB(inputs.sizeGiB)), format);
}
