/** What a stack's statuses mean. */
import type { Unhealthy } from "../lifecycle/definition";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { StackSummary } from "./api";

const ACTIONS = "CREATE UPDATE DELETE ROLLBACK ADOPT SUSPEND RESUME CHECK SNAPSHOT RESTORE".split(" ");

export type Action = "CREATE" | "UPDATE" | "DELETE" | "SUSPEND" | "RESUME" | "CHECK" | "RESTORE";

function parseStatus(status: string): { action: string; phase: string } {
  const [, action = "", phase = ""] = /^([A-Z]+)_(IN_PROGRESS|COMPLETE|FAILED)$/.exec(status) ?? [];
  if (ACTIONS.includes(action)) return { action, phase };
  throw new Error(`Heat reports the status "${status}", which this package does not know.`);
}

export const isBusy = (status: string): boolean => parseStatus(status).phase === "IN_PROGRESS";

/** A rollback that completes leaves the stack without the change that was asked for. */
export const isFailure = (status: string): boolean =>
  parseStatus(status).phase === "FAILED" || status === "ROLLBACK_COMPLETE";

/** A failed suspend or resume is first tried again. */
export const isRepairedByUpdate = (status: string): boolean => isFailure(status) && !isSuspended(status);

/** Wholly or in part. */
export const isSuspended = (status: string): boolean => /^(SUSPEND_|RESUME_FAILED)/.test(status);

export function idleProgress(stack: StackSummary | undefined): Progress {
  return stack && isBusy(stack.stack_status) ? pending(`waiting for ${stack.stack_status}`) : done();
}

export function isBeingDeleted({ stack_status }: StackSummary): boolean {
  return /^DELETE_(IN_PROGRESS|COMPLETE)$/.test(stack_status);
}

/** DELETE_COMPLETE comes before the name is free, and before Heat deletes its trust, which can fail. */
export function deletionProgress(stack: StackSummary | undefined): Progress {
  if (!stack) return done();
  if (isBeingDeleted(stack)) return pending("deleting");
  return failed(`The stack is still there, in ${describe(statusOf(stack))}`);
}

/** A status of the stack itself, from an event or from showing the stack. */
export interface StackStatus {
  status: string;
  reason: string;
  /** It starts someone else's update, which supersedes ours. */
  supersedes?: boolean;
}

export function statusOf(stack: StackSummary): StackStatus {
  return { status: stack.stack_status, reason: stack.stack_status_reason ?? "" };
}

const describe = ({ status, reason }: StackStatus): string => (reason ? `${status}: ${reason}` : status);

export function unhealthyOf(stack: StackSummary): Unhealthy | undefined {
  const status = stack.stack_status;
  if (!isFailure(status) && !isBusy(status) && status !== "DELETE_COMPLETE") return undefined;
  // Heat updates no stack whose deletion has begun.
  return { reason: describe(statusOf(stack)), repair: status.startsWith("DELETE") ? "replace" : "update" };
}

/**
 * How an action stands, given each status seen since it was asked for. What comes before its start belongs to
 * an earlier action, and what comes after its end to a later one.
 *
 * @param awaitsRollback Heat shows a failure for a moment before it begins to roll back.
 */
export function actionProgress(action: Action, seen: StackStatus[], awaitsRollback: boolean): Progress {
  const running = `${action}_IN_PROGRESS`;
  const start = seen.findIndex(({ status }) => status === running);
  const since = start < 0 ? [] : seen.slice(start);
  const [first, ...later] = since.filter(({ status, supersedes }) => status !== running || supersedes);
  if (!first) return pending(running);
  if (first.status === `${action}_COMPLETE`) return done();
  if (first.status !== `${action}_FAILED` && parseStatus(first.status).action !== "ROLLBACK") {
    return failed(
      `Another action superseded this ${action.toLowerCase()}. The stack went to ${describe(first)}`,
    );
  }

  const rollback = [first, ...later].filter(({ status }) => status.startsWith("ROLLBACK"));
  const end = rollback.find(({ status }) => !isBusy(status));
  if (!end) return rollback.length > 0 || awaitsRollback ? pending("rolling back") : failed(describe(first));
  const outcome = end.status === "ROLLBACK_COMPLETE" ? "Heat rolled the stack back." : describe(end);
  return failed(`${describe({ ...first, status: `${action}_FAILED` })}\n${outcome}`);
}

/** A check overwrites every status, after which Heat could not resume a stack, or show why it had failed. */
export function mayBeChecked(status: string): boolean {
  if (status === "CHECK_FAILED") return true;
  return !isBusy(status) && !isFailure(status) && !/^(SUSPEND|DELETE)/.test(status);
}
