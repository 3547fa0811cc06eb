/** Starts one of Heat's actions, and waits for the end of that one and no other. */
import { UncertainError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { retry } from "../lifecycle/retry";
import { done, pending, type Progress, waitFor } from "../lifecycle/wait";
import { hasStatus } from "../openstack";
import type { Stack, StackApi } from "./api";
import { innermostFailures, joinAtMost, withPaths } from "./resources";
import { type Action, actionProgress, idleProgress, isBusy, type StackStatus, statusOf } from "./status";

/** How long an action may take to show after Heat has accepted it, or a rollback after a failure. */
const GRACE_MS = 3000;
/** A status can change without an event, as when an engine dies. */
const POLLS_PER_STACK_SHOW = 12;

/** The action ran and failed, as opposed to being refused or not being heard of. */
export class ActionFailure extends Error {}

export const stackDeletedError = (): Error =>
  new Error("The stack has been deleted. Run `pulumi refresh` to drop it from state.");

/** The stack once no action is running, or `undefined` if it has gone. */
export function waitUntilIdle(api: StackApi, operation: Operation, withOutputs = false) {
  return waitFor(
    () => api.show(withOutputs),
    idleProgress,
    operation,
    () => api.whileBusy,
  );
}

export async function idleStack(api: StackApi, operation: Operation, withOutputs = false): Promise<Stack> {
  const stack = await waitUntilIdle(api, operation, withOutputs);
  if (stack) return stack;
  throw stackDeletedError();
}

/** Reads a stack's events from `marker` on. Its status alone cannot tell one action's end from the last one's. */
class ActionWatcher {
  readonly statuses: StackStatus[] = [];
  /** How often the action was asked for. Each time may start it again. */
  requests = 0;
  private restarts = 0;
  private polls = 0;
  private lastResourceEvent?: string;

  constructor(
    private readonly api: StackApi,
    private readonly action: Action,
    private readonly operation: Operation,
    private marker?: string,
  ) {}

  /** `false` if the action has not started within the grace period. */
  async waitForStart(): Promise<boolean> {
    const deadline = performance.now() + GRACE_MS;
    const progress = () =>
      this.hasSeen("IN_PROGRESS") || performance.now() > deadline ? done() : pending("starting");
    await waitFor(() => this.poll(), progress, this.operation);
    return this.hasSeen("IN_PROGRESS");
  }

  async waitForEnd(rollsBack: boolean): Promise<void> {
    const { api, operation, statuses } = this;
    let failedAt = Infinity;
    let outcome = done();
    const progress = (): Progress => {
      if (this.hasSeen("FAILED")) failedAt = Math.min(failedAt, performance.now());
      outcome = actionProgress(this.action, statuses, rollsBack && performance.now() - failedAt < GRACE_MS);
      return outcome.state === "pending" ? pending(this.lastResourceEvent ?? outcome.status) : done();
    };
    if (progress().state === "pending")
      await waitFor(
        () => this.poll(),
        progress,
        operation,
        () => api.whileBusy,
      );
    if (outcome.state !== "failed") return;

    // Heat writes the event first, and the caller is about to read the status.
    if (!isBusy(statuses.at(-1)?.status ?? "")) await waitUntilIdle(api, operation).catch(() => undefined);
    const causes = innermostFailures(await api.resources().then(withPaths, () => []));
    const details = causes.length > 0 ? `\nFailed inside the stack:\n  ${joinAtMost(5, causes, "\n  ")}` : "";
    throw new ActionFailure(outcome.reason + details);
  }

  private hasSeen(phase: "IN_PROGRESS" | "FAILED"): boolean {
    return this.statuses.some(({ status }) => status === `${this.action}_${phase}`);
  }

  private async poll(): Promise<void> {
    // Until the action has started, the stack still shows the end of the one before.
    if (++this.polls % POLLS_PER_STACK_SHOW !== 0 || !this.hasSeen("IN_PROGRESS")) return this.readEvents();
    const stack = await this.api.show();
    // The events go first, so that the end of this action is seen before a later action's status.
    await this.readEvents();
    this.statuses.push(stack ? statusOf(stack) : { status: "DELETE_COMPLETE", reason: "" });
  }

  private async readEvents(): Promise<void> {
    for (const event of await this.api.events({ sort_dir: "asc", marker: this.marker })) {
      this.marker = event.id;
      const status = event.resource_status;
      if (event.physical_resource_id === this.api.id) {
        const supersedes =
          status === "UPDATE_IN_PROGRESS" && this.hasSeen("IN_PROGRESS") && ++this.restarts >= this.requests;
        this.statuses.push({ status, reason: event.resource_status_reason ?? "", supersedes });
      } else this.lastResourceEvent = `${event.resource_name}: ${status}`;
    }
  }
}

export function waitForCreate(api: StackApi, operation: Operation, rollsBack: boolean): Promise<void> {
  const watcher = new ActionWatcher(api, "CREATE", operation);
  watcher.statuses.push({ status: "CREATE_IN_PROGRESS", reason: "" });
  return watcher.waitForEnd(rollsBack);
}

/**
 * `send` is repeated only if no event shows that it took effect. Besides a lost request, that happens when Heat
 * accepts an action and drops it, because it was still recording the end of the one before.
 *
 * @param send Resolves to `false` if there turns out to be nothing to do.
 */
export async function runAction(
  api: StackApi,
  action: Action,
  operation: Operation,
  send = (): Promise<unknown> => api.action(action),
  rollsBack = false,
): Promise<void> {
  let watcher: ActionWatcher | undefined;
  async function start(): Promise<ActionWatcher | undefined> {
    watcher ??= new ActionWatcher(api, action, operation, await api.lastEventId());
    let notStarted = new UncertainError(`Heat accepted the ${action.toLowerCase()}, but did not start it.`);
    try {
      watcher.requests++;
      if ((await send()) === false) return undefined;
    } catch (error) {
      if (hasStatus(error, 409)) {
        await waitUntilIdle(api, operation);
        // The events so far are those of the action that was in the way.
        watcher = undefined;
        throw error;
      }
      if (!(error instanceof UncertainError)) throw error;
      notStarted = error;
    }
    if (await watcher.waitForStart()) return watcher;
    throw notStarted;
  }
  const retryIf = (error: unknown) => error instanceof UncertainError || hasStatus(error, 409);
  const started = await retry(start, { signal: operation.signal, retryIf });
  await started?.waitForEnd(rollsBack);
}
