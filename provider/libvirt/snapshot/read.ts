import type { Context, Marked, Observation, Search } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { coalesced } from "../coalesce";
import { Vm } from "../domain/api";
import type { Host } from "../host";
import { listDomains } from "../vms";
import { findSnapshot, snapshotsOf, waitUntilIdle } from "./api";
import type { Inputs, Outputs } from "./fields";
import { parseReference, snapshotId } from "./id";

/** The VM that an id names. It may have gone. */
export const vmOf = (host: Host, id: string): Vm => new Vm(host, parseReference(id).uuid ?? "");

async function outputsOf(host: Host, id: string): Promise<Outputs | undefined> {
  const vm = await Vm.find(host, vmOf(host, id).uuid);
  const snapshot = vm && (await findSnapshot(vm, parseReference(id).name));
  if (!vm || !snapshot) return undefined;
  const { name, state } = snapshot;
  const creationTime = new Date(snapshot.creationTime * 1000).toISOString();
  return { name, domainId: vm.uuid, domainName: vm.ref.name, state, creationTime };
}

/** A snapshot that an interrupted run began may still be being taken, and goes if that fails. */
export async function finishedOutputs(host: Host, id: string): Promise<Outputs> {
  await waitUntilIdle(vmOf(host, id));
  const outputs = await outputsOf(host, id);
  if (outputs) return outputs;
  throw new Error("The snapshot has gone. Run `pulumi refresh`, and the next `pulumi up` takes a new one.");
}

export async function read(
  { session }: Context<Host>,
  { id }: { id: string },
): Promise<Observation<Inputs, Outputs> | undefined> {
  const outputs = await outputsOf(session, id);
  return outputs && { outputs, observed: { name: outputs.name } };
}

const allSnapshots = coalesced(async (host) => {
  const lists = (await listDomains(host)).map(async ({ uuid }) => {
    const snapshots = await snapshotsOf(new Vm(host, uuid));
    return snapshots.map(({ name, mark }) => ({ id: snapshotId(uuid, name), name, mark }));
  });
  return (await Promise.all(lists)).flat();
});

export async function findMarked({ session }: Context<Host>, { mark }: Search): Promise<Marked[]> {
  return (await allSnapshots(session))
    .filter((one) => one.mark.nonce === mark.nonce || one.mark.owner === mark.owner)
    .map((one) => ({ id: one.id, nonce: one.mark.nonce }));
}

export async function findId({ session: host }: Context<Host>, reference: string, inputs: Partial<Inputs>) {
  const { uuid, name } = parseReference(reference);
  const domain = inputs.domain ?? uuid;
  if (domain !== undefined) {
    const vm = await Vm.find(host, domain);
    const exists = vm && (uuid ?? vm.uuid) === vm.uuid && (await findSnapshot(vm, name));
    return exists ? snapshotId(vm.uuid, name) : undefined;
  }
  const ids = (await allSnapshots(host)).filter((one) => one.name === name).map(({ id }) => id);
  if (ids.length <= 1) return ids[0];
  throw new InputError(
    "domain",
    `several VMs have a snapshot "${name}". Set it, or use one of: ${ids.join(", ")}.`,
  );
}
