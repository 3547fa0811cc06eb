import type { Input } from "@pulumi/pulumi";

/** How many VMs a change may take down at a time. */
export interface RolloutArgs {
  /** How many may be restarting, moving or being replaced at once. Each counts until its `waitFor` is met. */
  maxUnavailable: Input<number>;
}

/** A VM's part in a rollout. */
export interface DomainRolloutArgs extends RolloutArgs {
  /** Any name. The stack's VMs that have the same one share the limit. */
  group: Input<string>;
}
