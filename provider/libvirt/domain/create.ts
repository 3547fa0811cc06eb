/** A create defines a bare VM, and then gives it everything as an update would. */
import type { CreateContext } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { LibvirtError } from "../rpc";
import { openPool } from "../storage";
import { Vm } from "./api";
import { activate, define, finish } from "./apply";
import { warnOfEmulation } from "./check";
import { deleteVm } from "./delete";
import { INPUT_NAMES, type Inputs, type Outputs, STORED } from "./fields";
import { EMPTY_METADATA, readMetadata, withMetadata } from "./metadata";
import { makePlan } from "./plan";
import { waitForTurnToCreate } from "./rollout";
import { bareDomain, choosePlatform } from "./xml/platform";

/** The create's nonce is the VM's UUID, so defining it twice makes one VM. */
async function defineBare({ session: host, mark, name }: CreateContext<Host, Outputs>, inputs: Inputs) {
  const platform = choosePlatform(host.capabilities, inputs);
  warnOfEmulation(host.operation, inputs, platform);
  const metadata = { ...EMPTY_METADATA, ...mark, incomplete: true };
  const domain = withMetadata(bareDomain(name, mark.nonce, platform), metadata);
  await new Vm(host, mark.nonce).define(domain).catch(async (error: unknown) => {
    const holder = error instanceof LibvirtError ? await Vm.find(host, name) : undefined;
    throw holder && holder.uuid !== mark.nonce ? new TakenError(`The name "${name}"`, holder.uuid) : error;
  });
  return mark.nonce;
}

async function deleteIfIncomplete(vm: Vm): Promise<void> {
  if (readMetadata(await vm.defined())?.incomplete) await deleteVm(vm, undefined, 0);
}

export async function create(context: CreateContext<Host, Outputs>, inputs: Inputs): Promise<Outputs> {
  const { session, name } = context;
  await waitForTurnToCreate(context, inputs);
  const vm = new Vm(session, await context.createOnce(() => defineBare(context, inputs)), name);
  const existing = { id: vm.uuid, name, inputs, outputs: {}, imported: false };
  async function cleanUp(error: unknown): Promise<never> {
    // A VM that never got its disks is of no use to anyone. If this fails too, it stays in state.
    await deleteIfIncomplete(vm.forCleanup()).catch(() => undefined);
    throw error;
  }
  const plan = await makePlan(vm, { existing, inputs, changed: new Set(INPUT_NAMES) }, openPool).catch(
    cleanUp,
  );
  const undo = { live: [] };
  const defined = await define(plan, undo).catch(cleanUp);
  context.record({ [STORED.minionKey]: defined.minionKey });
  await activate(plan, defined, undo);
  return finish(context, plan, defined, {});
}
