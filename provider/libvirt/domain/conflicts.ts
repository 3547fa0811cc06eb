/** Two VMs with one MAC disturb each other, and two that write to one volume destroy it. */
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import { retry } from "../../lifecycle/retry";
import type { DomainRef } from "../rpc";
import { attachmentsOf } from "../storage";
import { vmsMentioning } from "../vms";
import { allMacs } from "./nics";
import type { Plan } from "./plan";

/** The MACs or the volumes' paths that the VM is to gain, each with the input that asks for it. */
type Claims = Map<string, Path>;

function newClaims({ inputs, info, metadata, disks = [] }: Plan): { macs: Claims; volumes: Claims } {
  const [macs, volumes] = [new Map<string, Path>(), new Map<string, Path>()];
  for (const [index, { mac }] of (inputs.nics ?? []).entries()) {
    if (mac) macs.set(mac.toLowerCase(), ["nics", index, "mac"]);
  }
  for (const { disk, record } of disks) {
    if (record.origin === "attached" && !record.cdrom)
      volumes.set(record.path, ["disks", disk.index, "volume"]);
  }
  for (const mac of allMacs(info.defined)) macs.delete(mac);
  for (const { path } of metadata.disks) volumes.delete(path);
  return { macs, volumes };
}

/** What the VMs of this run are about to be defined with, which the host cannot tell yet. */
const reserved = new Map<string, DomainRef>();

/** Runs `define`, which gives the VM the plan's MACs and volumes, perhaps more than once. `undo` takes them back. */
export type DefineAlone = (define: () => Promise<unknown>, undo: () => Promise<unknown>) => Promise<void>;

class TieError extends Error {}

function refuse(conflict: InputError | undefined): void {
  if (conflict) throw conflict;
}

/**
 * Runs `work` unless another VM has, or is about to get, a MAC or a volume of the plan.
 *
 * libvirt checks neither, so a run defines first and then lists the VMs again: of two that do so at once, at least
 * one sees the other and backs off. A run gives up only while it has backed off and the other has not, so one wins.
 */
export async function withoutConflicts<T>(
  plan: Plan,
  work: (defineAlone: DefineAlone) => Promise<T>,
): Promise<T> {
  const { host, ref } = plan.vm;
  const { macs, volumes } = newClaims(plan);
  const claims = new Map([...macs, ...volumes]);
  function conflictWith(usersOf: (claim: string) => (DomainRef | undefined)[]): InputError | undefined {
    for (const [claim, field] of claims) {
      const other = usersOf(claim).find((domain) => domain && domain.uuid !== ref.uuid);
      if (!other) continue;
      return new InputError(
        field,
        `${claim} is taken by the VM ${other.name}. Take it from that VM first. If that VM is the one being ` +
          "replaced, set the resource option deleteBeforeReplace: true.",
      );
    }
    return undefined;
  }
  async function conflictOnHost(): Promise<InputError | undefined> {
    const [vms, attachments] = await Promise.all([
      vmsMentioning(host, [...macs.keys()]),
      attachmentsOf(host, [...volumes.keys()]),
    ]);
    return conflictWith((claim) => [
      ...vms.filter(({ xml }) => allMacs(xml).includes(claim)).map((other) => other.ref),
      ...attachments.filter(({ exclusive, path }) => exclusive && path === claim).map(({ domain }) => domain),
    ]);
  }
  const defineAlone: DefineAlone = (define, undo) =>
    retry(
      async (attempt) => {
        if (attempt > 1) refuse(await conflictOnHost());
        await define();
        if (!(await conflictOnHost())) return;
        await undo();
        throw new TieError();
      },
      {
        signal: host.operation.signal,
        attempts: Infinity,
        retryIf: (error) => error instanceof TieError,
        maxPauseMs: 1000,
      },
    );

  const keyOf = (claim: string) => JSON.stringify([host.location.key, claim]);
  refuse(conflictWith((claim) => [reserved.get(keyOf(claim))]));
  for (const claim of claims.keys()) reserved.set(keyOf(claim), ref);
  try {
    refuse(await conflictOnHost());
    return await work(defineAlone);
  } finally {
    for (const claim of claims.keys()) reserved.delete(keyOf(claim));
  }
}
