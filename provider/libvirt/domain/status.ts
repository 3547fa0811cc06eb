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
  if (!search) return failed("The guest shut itself down before it could be reached.");
  if (search.accepted) return done();
  const awaited = search.addresses.length > 0 ? `SSH on port ${SSH_PORT}` : "an address";
  return pending(`waiting for ${awaited}. ${search.answers.join("; ")}`);
}

export interface CloudInitReport {
  state: "absent" | "disabled" | "running" | "finished";
  datasource?: string;
  errors: string[];
}

export interface CloudInitSearch {
  /** Nothing while neither the agent nor the console has told anything. */
  report?: CloudInitReport;
  addresses: string[];
  /** Since the guest was first known to be up. */
  secondsUp: number;
  hasDrive: boolean;
}

/** cloud-init prints to the console before the network is up, so by now one of the two would have spoken. */
const MAX_SILENT_SECONDS = 90;

/** @param search Nothing if the VM is off. */
export function cloudInitProgress(search: CloudInitSearch | undefined): Progress {
  if (!search) return failed("The guest shut itself down before cloud-init was seen to finish.");
  const { report, secondsUp, hasDrive } = search;
  const otherWait = 'set waitFor to "ssh" or "address"';
  if (!report) {
    if (secondsUp < MAX_SILENT_SECONDS) return pending("waiting for a sign of cloud-init");
    return failed(
      "waitFor: the guest is up, but gives no way to tell when cloud-init ends. It has no guest agent that may read " +
        `files, and cloud-init has printed nothing on its serial console during the wait. Install qemu-guest-agent, or ${otherWait}.`,
    );
  }
  const { state, datasource, errors } = report;
  if (state === "running") return pending("waiting for cloud-init to finish");
  if (state === "absent")
    return failed(`waitFor: the image has no cloud-init. Use one that has, or ${otherWait}.`);
  if (state === "disabled")
    return failed("cloud-init is off in this boot: it found no drive, or the image disables it.");
  if (errors.length > 0) return failed("cloud-init failed in the guest.");
  return hasDrive && datasource === "DataSourceNone"
    ? failed("cloud-init finished without reading its drive.")
    : done();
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
