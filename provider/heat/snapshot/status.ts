/** What a snapshot's statuses mean. */
import type { Unhealthy } from "../../lifecycle/definition";
import { done, failed, pending, type Progress } from "../../lifecycle/wait";
import type { Snapshot } from "../api";
import { isFailure } from "../status";

/** A snapshot overwrites the status of the stack and of each resource in it. */
export function whyNoSnapshot(stackStatus: string): string | undefined {
  if (stackStatus.startsWith("SUSPEND")) {
    return "the stack is suspended, and Heat could not resume it after a snapshot. Resume it first.";
  }
  if (!isFailure(stackStatus) || ["SNAPSHOT_FAILED", "ROLLBACK_COMPLETE"].includes(stackStatus))
    return undefined;
  return `the stack is ${stackStatus}, which a snapshot would hide. Repair it first.`;
}

/** Not one of Heat's statuses: it leaves such a snapshot IN_PROGRESS for good, and will not delete it. */
export const ABANDONED = {
  status: "ABANDONED",
  status_reason:
    "another action on the stack, or a restart of Heat, interrupted it, and Heat deletes it only with the stack.",
};

export const isBeingTaken = (snapshot?: Snapshot): boolean =>
  snapshot?.status === "IN_PROGRESS" && snapshot.action !== "DELETE";

const reasonOf = ({ status, status_reason: reason }: Snapshot) => `The snapshot is ${status}: ${reason}`;

export function creationProgress(snapshot: Snapshot | undefined): Progress {
  if (!snapshot || snapshot.status === "COMPLETE") return done();
  if (snapshot.status === "IN_PROGRESS") return pending("taking the snapshot");
  if (["FAILED", ABANDONED.status].includes(snapshot.status)) return failed(reasonOf(snapshot));
  return failed(`Heat reports the status "${snapshot.status}", which this package does not know.`);
}

export function idleProgress(snapshot: Snapshot | undefined): Progress {
  return snapshot?.status === "IN_PROGRESS" ? pending("IN_PROGRESS") : done();
}

export function deletionProgress(snapshot: Snapshot | undefined): Progress {
  if (!snapshot) return done();
  const hasFailed = snapshot.action === "DELETE" && snapshot.status === "FAILED";
  if (hasFailed) return failed(reasonOf(snapshot));
  return pending(
    snapshot.action ? "deleting" : "deleting; before Heat 26, a failure shows only in its engine's log",
  );
}

export function unhealthyOf(snapshot: Snapshot): Unhealthy | undefined {
  if (snapshot.action === "DELETE") return { reason: "its deletion has begun", repair: "replace" };
  if (snapshot.status === "COMPLETE") return undefined;
  return { reason: reasonOf(snapshot), repair: snapshot.status === "IN_PROGRESS" ? "update" : "replace" };
}
