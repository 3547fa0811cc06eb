/** Two VMs with one MAC disturb each other, and two that write to one volume destroy it. */
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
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

/** Runs `define` unless another VM has, or is about to get, a MAC or a volume of the plan. */
export async function withoutConflicts<T>(plan: Plan, define: () => Promise<T>): Promise<T> {
  const { host, ref } = plan.vm;
  const { macs, volumes } = newClaims(plan);
  const claims = new Map([...macs, ...volumes]);
  function refuseTaken(usersOf: (claim: string) => (DomainRef | undefined)[]): void {
    for (const [claim, field] of claims) {
      const other = usersOf(claim).find((domain) => domain && domain.uuid !== ref.uuid);
      if (!other) continue;
      throw new InputError(
        field,
        `${claim} is taken by the VM ${other.name}. Take it from that VM first. If that VM is the one being ` +
          "replaced, set the resource option deleteBeforeReplace: true.",
      );
    }
  }
  const keyOf = (claim: string) => JSON.stringify([host.location.key, claim]);
  refuseTaken((claim) => [reserved.get(keyOf(claim))]);
  for (const claim of claims.keys()) reserved.set(keyOf(claim), ref);
  try {
    const [vms, attachments] = await Promise.all([
      vmsMentioning(host, [...macs.keys()]),
      attachmentsOf(host, [...volumes.keys()]),
    ]);
    refuseTaken((claim) => [
      ...vms.filter(({ xml }) => allMacs(xml).includes(claim)).map((other) => other.ref),
      ...attachments.filter(({ exclusive, path }) => exclusive && path === claim).map(({ domain }) => domain),
    ]);
    return await define();
  } finally {
    for (const claim of claims.keys()) reserved.delete(keyOf(claim));
  }
}
