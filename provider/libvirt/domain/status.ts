/** What stopped, reachable and unhealthy mean for a VM. */
import type { Unhealthy } from "../../lifecycle/definition";
import { done, failed, pending, type Progress } from "../../lifecycle/wait";
import type { State, VmInfo } from "./api";
import { type DiskRecord, type Metadata, metadataOf, readMetadata } from "./metadata";

export const SSH_PORT = 22;

export const isStopped = (state: State): boolean => state === "shutoff" || state === "crashed";

export function isRestartPending({ defined, live }: VmInfo): boolean {
  const written = readMetadata(defined);
  return live !== undefined && written !== undefined && written.revision !== metadataOf(live).revision;
}

export interface AddressSearch {
  addresses: string[];
  /** Whether they are what was looked for. */
  accepted: boolean;
  /** What each source that was asked had to say. */
  answers: string[];
}

/** @param search Nothing if the VM is off. */
export function reachableProgress(search: AddressSearch | undefined): Progress {
  if (!search)
    return failed("The guest shut itself down before it could be reached. Its console may say why.");
  if (search.accepted) return done();
  const awaited = search.addresses.length > 0 ? `SSH on port ${SSH_PORT}` : "an address";
  return pending(`waiting for ${awaited}. ${search.answers.join("; ")}`);
}

export function healthOf(
  metadata: Metadata,
  lost: DiskRecord[],
  unexpectedMaxMiB?: number,
): Unhealthy | undefined {
  if (metadata.incomplete) return { reason: "its disks and seed were never made", repair: "update" };
  const reasons = [
    ...lost.map(({ path }) => `the volume ${path} has gone, and is made again without its data`),
    ...(unexpectedMaxMiB
      ? [`its memory is no longer the same as its maximum of ${unexpectedMaxMiB} MiB`]
      : []),
  ];
  return reasons.length > 0 ? { reason: reasons.join("; "), repair: "update" } : undefined;
}
