/** Creating and updating. A create defines a bare VM, and then gives it everything as an update would. */
import type { Context, CreateContext } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { LibvirtError } from "../rpc";
import { openPool } from "../storage";
import { waitUntilReachable } from "./addresses";
import { Application } from "./apply";
import { ALL_INPUTS, type Order, planJob } from "./job";
import { macsOf, type Memory, type Outputs, outputsOf } from "./outputs";
import { calls } from "./procedures";
import { presentAddresses } from "./read";
import { discardIfBare, sweepScrap } from "./remove";
import type { Inputs } from "./schema";
import { warnOfEmulation } from "./validate";
import { Vm } from "./vm";
import { unheldPieces } from "./xml/extra";
import { writeLedger } from "./xml/ledger";
import { bareDomain, choosePlatform } from "./xml/platform";

type Creating = CreateContext<Host, Outputs>;
type Recording = Context<Host> & Pick<Creating, "record">;

/** The create's nonce is the VM's UUID, so defining it twice makes one VM. */
async function defineBare({ session: host, mark, name }: Creating, inputs: Inputs): Promise<string> {
  const platform = choosePlatform(host.capabilities, inputs);
  warnOfEmulation(host.operation, inputs, platform);
  const domain = bareDomain(name, mark.nonce, platform);
  writeLedger(domain, { ...mark, building: true, revision: 0, disks: [], macs: [], scrap: [] });
  await new Vm(host, mark.nonce).define(domain).catch(async (error: unknown) => {
    const holder = error instanceof LibvirtError ? await Vm.find(host, name) : undefined;
    throw holder && holder.uuid !== mark.nonce ? new TakenError(`The name "${name}"`, holder.uuid) : error;
  });
  return mark.nonce;
}

/** The change is made, and a failure from here on does not undo it. */
async function finish(context: Recording, { job, ledger, minionKey }: Application, before: Partial<Outputs>) {
  const { vm, inputs, seed, request } = job;
  const __minionKey = seed ? minionKey?.privateKey : before.__minionKey;
  context.record({ __minionKey });
  if (request.changed.has("autostart") && inputs.autostart !== undefined) {
    await vm.host.call(calls.setAutostart, { domain: vm.ref, autostart: inputs.autostart });
  }
  if (ledger.scrap.length > 0) await sweepScrap(vm);

  const sight = await vm.look();
  const tookExtraXml = inputs.extraXml && request.changed.has("extraXml");
  const __respelled = tookExtraXml ? unheldPieces(sight.defined, inputs.extraXml) : before.__respelled;
  const memory: Memory = { __minionKey, __respelled };
  const outputs = (addresses: string[]) => ({
    ...outputsOf(vm.uuid, sight, ledger, inputs, addresses),
    ...memory,
  });
  context.record(outputs(sight.live ? (before.addresses ?? []) : []));
  const { waitFor = "running" } = inputs;
  if (waitFor !== "running" && sight.live)
    return outputs(await waitUntilReachable(vm, macsOf(sight, ledger), waitFor));
  return outputs(job.ledger.building ? [] : await presentAddresses(vm, sight, ledger, before));
}

export async function create(context: Creating, inputs: Inputs): Promise<Outputs> {
  const { name } = context;
  const vm = new Vm(context.session, await context.createOnce(() => defineBare(context, inputs)), name);
  const existing = { id: vm.uuid, name, inputs, outputs: {}, imported: false };
  let application: Application;
  try {
    application = new Application(await planJob(vm, { existing, inputs, changed: ALL_INPUTS }, openPool));
    await application.define();
  } catch (error) {
    // A VM that never got its disks is of no use to anyone. If this fails too, it stays in state.
    await discardIfBare(vm.forCleanup()).catch(() => undefined);
    throw error;
  }
  context.record({ __minionKey: application.minionKey?.privateKey });
  await application.follow();
  return finish(context, application, {});
}

export async function update(context: Recording, order: Order): Promise<Outputs> {
  const { id, name, outputs } = order.existing;
  const job = await planJob(new Vm(context.session, id, name), order, openPool);
  const application = new Application(job);
  try {
    await application.define(outputs.__minionKey);
    await application.follow();
  } catch (error) {
    await application.rollBack(error);
  }
  if (job.seed && !job.ledger.building) context.record({ __seedAhead: true });
  return finish(context, application, outputs);
}
