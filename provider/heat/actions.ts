/** Starts one of Heat's actions and follows it to its own end. */
import { UncertainError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus } from "../openstack";
import type { Stack, StackApi } from "./api";
import { innermostFailures, innerResources, listed } from "./inner";
import { type Action, actionProgress, isBusy, type Sighting, sightingOf } from "./status";

/** How long an action may take to show after Heat has accepted it, or a rollback after a failure. */
const GRACE_MS = 3000;
const MOST_TRIES = 4;
/** A status can change without an event, as when an engine dies. */
const LOOKS_PER_STATUS = 12;

/** The action ran and failed, as opposed to being refused or not being heard of. */
export class ActionFailure extends Error {}

/** A stack's statuses from some event on. Its record alone cannot tell one action's end from the last one's. */
class Trail {
  readonly seen: Sighting[] = [];
  latestEvent?: string;
  /** How often the action was asked for. Each time may start it again. */
  sends = 0;
  private restarts = 0;
  private looks = 0;

  constructor(
    private readonly api: StackApi,
    private readonly action: Action,
    private marker?: string,
  ) {}

  get hasStarted(): boolean {
    return this.seen.some(({ status }) => status === `${this.action}_IN_PROGRESS`);
  }

  async look(): Promise<void> {
    // Until the action has started, the stack's record still shows the end of the one before.
    if (++this.looks % LOOKS_PER_STATUS !== 0 || !this.hasStarted) return this.readEvents();
    const stack = await this.api.show();
    // The events go first, so that the end of this action is seen before a later action's status.
    await this.readEvents();
    this.seen.push(stack ? sightingOf(stack) : { status: "DELETE_COMPLETE", reason: "" });
  }

  private async readEvents(): Promise<void> {
    for (const event of await this.api.eventsAfter(this.marker)) {
      this.marker = event.id;
      const status = event.resource_status;
      if (event.physical_resource_id === this.api.id) {
        const isForeign = status === "UPDATE_IN_PROGRESS" && this.hasStarted && ++this.restarts >= this.sends;
        this.seen.push({ status, reason: event.resource_status_reason ?? "", isForeign });
      } else this.latestEvent = `${event.resource_name}: ${status}`;
    }
  }
}

export const vanished = (): Error =>
  new Error("The stack has been deleted. Run `pulumi refresh` to drop it from state.");

/** The stack once no action is running, or `undefined` if it has gone. */
export function settle(api: StackApi, operation: Operation, withOutputs = false): Promise<Stack | undefined> {
  return waitFor(
    () => api.show(withOutputs),
    (stack) => (stack && isBusy(stack.stack_status) ? pending(`waiting for ${stack.stack_status}`) : done()),
    operation,
  );
}

export async function settled(api: StackApi, operation: Operation, withOutputs = false): Promise<Stack> {
  const stack = await settle(api, operation, withOutputs);
  if (stack) return stack;
  throw vanished();
}

async function follow(api: StackApi, action: Action, trail: Trail, operation: Operation, rollsBack: boolean) {
  let failedAt: number | undefined;
  const progress = () => {
    if (trail.seen.some(({ status }) => status === `${action}_FAILED`)) failedAt ??= performance.now();
    const awaitsRollback = rollsBack && performance.now() - (failedAt ?? Infinity) < GRACE_MS;
    return actionProgress(action, trail.seen, awaitsRollback);
  };
  const judge = () => {
    const now = progress();
    return now.state === "pending" ? pending(trail.latestEvent ?? now.status) : done();
  };
  if (judge().state === "pending") await waitFor(() => trail.look(), judge, operation);

  const outcome = progress();
  if (outcome.state !== "failed") return;
  // Heat writes the event first, and the caller is about to read the status.
  if (!isBusy(trail.seen.at(-1)?.status ?? "")) await settle(api, operation).catch(() => undefined);
  const causes = innermostFailures(await api.resources().then(innerResources, () => []));
  const details = causes.length > 0 ? `\nFailed inside the stack:\n  ${listed(causes, "\n  ", 5)}` : "";
  throw new ActionFailure(outcome.reason + details);
}

export function followCreate(api: StackApi, operation: Operation, rollsBack: boolean): Promise<void> {
  const trail = new Trail(api, "CREATE");
  trail.seen.push({ status: "CREATE_IN_PROGRESS", reason: "" });
  return follow(api, "CREATE", trail, operation, rollsBack);
}

async function starts(trail: Trail, operation: Operation): Promise<boolean> {
  const deadline = performance.now() + GRACE_MS;
  const judge = () => (trail.hasStarted || performance.now() > deadline ? done() : pending("starting"));
  await waitFor(() => trail.look(), judge, operation);
  return trail.hasStarted;
}

/**
 * `send` is repeated only if no event shows that it took effect. Besides a lost request, that happens when Heat
 * accepts an action and drops it, because it was still writing down the end of the one before.
 *
 * @param send Resolves to `false` if there turns out to be nothing to do.
 */
export async function act(
  api: StackApi,
  action: Action,
  send: () => Promise<unknown>,
  operation: Operation,
  rollsBack = false,
): Promise<void> {
  let trail: Trail | undefined;
  for (let attempt = 1; ; attempt++) {
    trail ??= new Trail(api, action, (await api.lastEvent())?.id);
    let failure: unknown = new Error(`Heat accepted the ${action.toLowerCase()}, but did not start it.`);
    try {
      trail.sends++;
      if ((await send()) === false) return;
    } catch (error) {
      if (!(error instanceof UncertainError) && !hasStatus(error, 409)) throw error;
      failure = error;
    }
    if (hasStatus(failure, 409)) {
      await settle(api, operation);
      trail = undefined;
    } else if (await starts(trail, operation)) return follow(api, action, trail, operation, rollsBack);
    if (attempt === MOST_TRIES) throw failure;
  }
}

export function runAction(api: StackApi, name: "suspend" | "resume" | "check", operation: Operation) {
  return act(api, name.toUpperCase() as Action, () => api.action(name), operation);
}

/** Heat cancels whatever is running, so a stack that is stuck can still be deleted. */
export async function deleteStack(api: StackApi, operation: Operation): Promise<void> {
  await act(api, "DELETE", () => api.delete(), operation);
  // DELETE_COMPLETE comes before the name is free, and before Heat deletes its trust, which can fail.
  const stack = await waitFor(
    () => api.show(),
    (left) => (left?.stack_status.match(/^DELETE_(IN_PROGRESS|COMPLETE)$/) ? pending("deleting") : done()),
    operation,
  );
  if (stack)
    throw new Error(`The stack is still there, in ${stack.stack_status}: ${stack.stack_status_reason}`);
}
