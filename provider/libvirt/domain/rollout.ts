/**
 * Limits how many VMs of a group are unavailable at a time. One process serves a whole `pulumi up`, so the VMs
 * share the count here. A VM counts from just before it is stopped, moved or deleted until the engine's call has
 * ended, by when it is ready. Without the input `rollout`, nothing here has any effect.
 */
import { EventEmitter, once } from "node:events";
import type { CreateContext, DeleteContext } from "../../lifecycle/definition";
import type { Operation } from "../../lifecycle/operation";
import type { Host } from "../host";
import type { Inputs, Outputs } from "./fields";

/** How the error of a VM that was left running starts. A cluster tells such a node from one that failed by it. */
export const ROLLOUT_STOPPED = "The rollout has stopped";

/** After Ctrl-C or another resource's failure, Pulumi waits for the calls under way but sends no new create. */
const CREATE_FOLLOWS_WITHIN_MS = 120_000;

class Group extends EventEmitter {
  /** The names of the unavailable VMs: by the call, or by `mark.owner` between a delete and its create. */
  readonly unavailable = new Map<Operation["succeeded"] | string, string>();
  /** Why no more VMs get a turn. */
  stoppedBy?: string;

  stop(reason: string): void {
    this.stoppedBy ??= reason;
    this.emit("change");
  }
}

const groups = new Map<string, Group>();

/** It goes into other VMs' messages, where this one's secrets are not known. */
const nameOf = (operation: Operation, { name }: Inputs) =>
  name === undefined || operation.isSecret(name) ? "another VM" : name;

/** From here on, a failure of this call stops the rest of the group. */
export function joinRollout(operation: Operation, inputs: Inputs): Group | undefined {
  if (!inputs.rollout) return undefined;
  const group = groups.get(inputs.rollout.group) ?? new Group().setMaxListeners(0);
  groups.set(inputs.rollout.group, group);
  void operation.succeeded.then((succeeded) => {
    if (!succeeded) return group.stop(`${nameOf(operation, inputs)} failed`);
    if (group.unavailable.delete(operation.succeeded)) group.emit("change");
  });
  return group;
}

/** For a VM that is down already, and so has nothing to wait for. */
export function countAsUnavailable(operation: Operation, inputs: Inputs): void {
  joinRollout(operation, inputs)?.unavailable.set(operation.succeeded, nameOf(operation, inputs));
}

/** Returns once the VM may be taken down. */
export async function waitForTurn(operation: Operation, inputs: Inputs): Promise<void> {
  const group = joinRollout(operation, inputs);
  if (!group || group.unavailable.has(operation.succeeded)) return;
  await operation.withoutDeadline(async () => {
    while (group.stoppedBy === undefined && group.unavailable.size >= (inputs.rollout?.maxUnavailable ?? 1)) {
      operation.progress(`waiting its turn after ${[...group.unavailable.values()].join(", ")}`);
      await once(group, "change");
    }
    if (group.stoppedBy === undefined) return countAsUnavailable(operation, inputs);
    throw new Error(
      `${ROLLOUT_STOPPED}, since ${group.stoppedBy}. This VM was not taken down. Correct that, and run \`pulumi up\` again.`,
    );
  });
}

/**
 * A VM that is deleted ahead of its replacement keeps its turn for the create. The new VM's `rollout` counts, since
 * the old one's state may be from before the program had one.
 */
export async function waitForTurnToDelete(context: DeleteContext<Host, Inputs>): Promise<void> {
  const { owner = "", inputs = {} } = context.successor ?? {};
  await waitForTurn(context, inputs);
  const group = joinRollout(context, inputs);
  if (!group) return;
  const name = nameOf(context, inputs);
  group.unavailable.delete(context.succeeded);
  group.unavailable.set(owner, name);
  function stopUnlessCreated() {
    if (group?.unavailable.has(owner)) group.stop(`Pulumi did not go on to create the new ${name}`);
  }
  void context.succeeded.then(() => setTimeout(stopUnlessCreated, CREATE_FOLLOWS_WITHIN_MS).unref());
}

/** A first create takes nothing down, and so does not wait. */
export async function waitForTurnToCreate(
  context: CreateContext<Host, Outputs>,
  inputs: Inputs,
): Promise<void> {
  if (joinRollout(context, inputs)?.unavailable.delete(context.mark.owner))
    countAsUnavailable(context, inputs);
  else if (context.replacedId !== undefined) await waitForTurn(context, inputs);
}
