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

/** A status of the stack itself, from an event or from the stack's record. */
export interface Sighting {
  status: string;
  reason: string;
  /** It starts someone else's update, which supersedes ours. */
  isForeign?: boolean;
}

export function sightingOf(stack: StackSummary): Sighting {
  return { status: stack.stack_status, reason: stack.stack_status_reason ?? "" };
}

const inWords = ({ status, reason }: Sighting): string => (reason ? `${status}: ${reason}` : status);

export function troubleOf(stack: StackSummary): Unhealthy | undefined {
  const status = stack.stack_status;
  if (!isFailure(status) && !isBusy(status) && status !== "DELETE_COMPLETE") return undefined;
  // Heat updates no stack whose deletion has begun.
  return { reason: inWords(sightingOf(stack)), repair: status.startsWith("DELETE") ? "replace" : "update" };
}

/**
 * How an action stands, given each status seen since it was asked for. What comes before its start belongs to
 * an earlier action, and what comes after its end to a later one.
 *
 * @param awaitsRollback Heat shows a failure for a moment before it begins to roll back.
 */
export function actionProgress(action: Action, seen: Sighting[], awaitsRollback: boolean): Progress {
  const running = `${action}_IN_PROGRESS`;
  const start = seen.findIndex(({ status }) => status === running);
  const since = start < 0 ? [] : seen.slice(start);
  const [first, ...later] = since.filter(({ status, isForeign }) => status !== running || isForeign);
  if (!first) return pending(running);
  if (first.status === `${action}_COMPLETE`) return done();
  if (first.status !== `${action}_FAILED` && parseStatus(first.status).action !== "ROLLBACK") {
    return failed(
      `Another action overtook this ${action.toLowerCase()}. The stack went to ${inWords(first)}`,
    );
  }

  const rollback = [first, ...later].filter(({ status }) => status.startsWith("ROLLBACK"));
  const end = rollback.find(({ status }) => !isBusy(status));
  if (!end) return rollback.length > 0 || awaitsRollback ? pending("rolling back") : failed(inWords(first));
  const outcome = end.status === "ROLLBACK_COMPLETE" ? "Heat rolled the stack back." : inWords(end);
  return failed(`${inWords({ ...first, status: `${action}_FAILED` })}\n${outcome}`);
}

/** A check overwrites every status, after which Heat could not resume a stack, or show why it had failed. */
export function mayBeChecked(status: string): boolean {
  if (status === "CHECK_FAILED") return true;
  return !isBusy(status) && !isFailure(status) && !/^(SUSPEND|DELETE)/.test(status);
}
