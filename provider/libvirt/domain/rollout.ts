/**
 * Limits how many VMs of a group are unavailable at a time. One process serves a whole `pulumi up`, so the VMs
 * share the count here. A VM counts from just before it is stopped, moved or deleted until it is ready again.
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
  /** The names of the unavailable VMs, by their ids. A VM that is being replaced goes by its `mark.owner`. */
  readonly unavailable = new Map<string, string>();
  readonly awaitedCreates = new Map<string, NodeJS.Timeout>();
  /** Why no more VMs get a turn. */
  stoppedBy?: string;

  stop(reason: string): void {
    this.stoppedBy ??= reason;
    this.emit("change");
  }
}

const groups = new Map<string, Group>();

/** One VM's part in its group's rollout. Without the input `rollout` it never waits. */
export class RolloutMember {
  private readonly group: Group;
  private readonly maxUnavailable: number;
  private readonly name: string;

  constructor(
    private readonly operation: Operation,
    private readonly key: string,
    { rollout, name = key }: Inputs,
  ) {
    this.group = (rollout && groups.get(rollout.group)) ?? new Group().setMaxListeners(0);
    if (rollout) groups.set(rollout.group, this.group);
    this.maxUnavailable = rollout?.maxUnavailable ?? Infinity;
    // It goes into the other VMs' messages, where this one's secrets are not known.
    this.name = operation.isSecret(name) ? "another VM" : name;
  }

  /** For a VM that is down already, and so has nothing to wait for. */
  countAsUnavailable(): void {
    this.group.unavailable.set(this.key, this.name);
  }

  /** Returns once the VM may be taken down. The wait is not held against its timeout. */
  async waitForTurn(): Promise<void> {
    const { group, operation, maxUnavailable } = this;
    if (maxUnavailable === Infinity || group.unavailable.has(this.key)) return;
    await operation.withoutDeadline(async () => {
      while (group.stoppedBy === undefined && group.unavailable.size >= maxUnavailable) {
        operation.progress(`waiting its turn after ${[...group.unavailable.values()].join(", ")}`);
        await once(group, "change");
      }
      if (group.stoppedBy !== undefined) {
        throw new Error(
          `${ROLLOUT_STOPPED}, since ${group.stoppedBy}. This VM was not taken down. ` +
            "Correct that, and run `pulumi up` again.",
        );
      }
      this.countAsUnavailable();
    });
  }

  /** Runs a create or an update, which ends when the VM is ready. Its failure stops the rest of the group. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const { group, key } = this;
    clearTimeout(group.awaitedCreates.get(key));
    const result = await work().catch((error: unknown) => this.fail(error));
    group.unavailable.delete(key);
    group.emit("change");
    return result;
  }

  /** Runs the delete that starts a replacement. The VM keeps its turn for the create that follows. */
  async runDelete(work: () => Promise<void>): Promise<void> {
    await this.waitForTurn()
      .then(work)
      .catch((error: unknown) => this.fail(error));
    const giveUp = () => this.group.stop(`Pulumi did not go on to create the new ${this.name}`);
    this.group.awaitedCreates.set(this.key, setTimeout(giveUp, CREATE_FOLLOWS_WITHIN_MS).unref());
  }

  private fail(error: unknown): never {
    this.group.stop(`${this.name} failed`);
    throw error;
  }
}

/** Only a replacement waits its turn: a first create takes nothing down. */
export function createInRollout(
  context: CreateContext<Host, Outputs>,
  inputs: Inputs,
  create: () => Promise<Outputs>,
): Promise<Outputs> {
  const member = new RolloutMember(context, context.mark.owner, inputs);
  return member.run(async () => {
    if (context.replacedId !== undefined) await member.waitForTurn();
    return create();
  });
}

/** The new VM's `rollout` counts, since the old one's state may be from before the program had one. */
export function deleteInRollout(context: DeleteContext<Host>, remove: () => Promise<void>): Promise<void> {
  const { successor } = context;
  return successor ? new RolloutMember(context, successor.owner, successor.inputs).runDelete(remove) : remove();
}
