import type { CreateContext } from "../../lifecycle/definition";
import { InputError, TakenError } from "../../lifecycle/errors";
import { Vm } from "../domain/api";
import type { Host } from "../host";
import { findSnapshot, takeSnapshot } from "./api";
import { noSuchVm, problemWith } from "./check";
import type { Inputs, Outputs } from "./fields";
import { snapshotId } from "./id";
import { whenIdle } from "./lock";
import { finishedOutputs } from "./read";

async function take({ name, mark }: CreateContext<Host, Outputs>, vm: Vm): Promise<string> {
  const id = snapshotId(vm.uuid, name);
  const holder = await findSnapshot(vm, name);
  if (holder?.mark.nonce === mark.nonce) return id;
  if (holder) throw new TakenError(`The name "${name}"`, id);
  const problem = await problemWith(vm);
  if (problem) throw new InputError("domain", problem);
  vm.operation.progress("taking the snapshot");
  await takeSnapshot(vm, name, mark);
  return id;
}

export async function create(context: CreateContext<Host, Outputs>, { domain }: Inputs): Promise<Outputs> {
  const { session: host } = context;
  const vm = await Vm.find(host, domain);
  if (!vm) throw new InputError("domain", `${noSuchVm(host)} Check it, and the uri.`);
  return finishedOutputs(host, await context.createOnce(() => whenIdle(vm, () => take(context, vm))));
}
