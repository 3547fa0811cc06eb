import type * as pulumi from "@pulumi/pulumi";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withCloud } from "../core/stack-config";
import { type HeatPlacementArgs, placementsByStack } from "./placement";
import { HeatRemoteStack } from "./remote-stack";

/** What a `HeatStackSnapshot` takes. */
export interface HeatStackSnapshotArgs extends HeatPlacementArgs {
  /**
   * The stack, or its id or name. A `HeatRemoteStack` brings its own `cloud`, `region` and `context`.
   * **Changing it replaces the snapshot.**
   */
  stack: HeatRemoteStack | pulumi.Input<string>;
  /**
   * The snapshot's name. **Changing it replaces the snapshot** with one of the stack as it is then.
   * @default the resource's name and a random suffix
   */
  name?: pulumi.Input<string>;
}

function inputsOf(args: HeatStackSnapshotArgs) {
  if (!(args?.stack instanceof HeatRemoteStack)) return withCloud(args);
  const { stack, cloud, region, context } = args;
  const its = placementsByStack.get(stack);
  const where = {
    cloud: cloud ?? its?.cloud,
    region: region ?? its?.region,
    context: context ?? its?.context,
  };
  return withCloud({ ...args, ...where, stack: stack.id });
}

const OUTPUTS = ["name", "status", "stackId", "stackName"] as const;

export interface HeatStackSnapshot extends InputsAsOutputs<
  HeatStackSnapshotArgs,
  (typeof OUTPUTS)[number] | "stack"
> {}

/**
 * A snapshot of a Heat stack, taken when this resource is created. Give its id as the stack's
 * `restoreSnapshotId` to go back to it.
 */
export class HeatStackSnapshot extends PrivateCloudResource {
  /** The snapshot's name in Heat. */
  declare readonly name: pulumi.Output<string>;
  /** `COMPLETE`, `IN_PROGRESS` or `FAILED`; or `ABANDONED`, if another action on the stack cut it short. */
  declare readonly status: pulumi.Output<string>;
  /** The id of its stack. */
  declare readonly stackId: pulumi.Output<string>;
  /** The name of its stack. */
  declare readonly stackName: pulumi.Output<string>;

  constructor(name: string, args: HeatStackSnapshotArgs, opts?: ResourceOptions) {
    super("HeatStackSnapshot", name, inputsOf(args), OUTPUTS, opts);
  }

  /** Looks up a snapshot by its id or name, without managing it. Without `stack`, every stack is searched. */
  static get(
    name: string,
    id: pulumi.Input<string>,
    where: Partial<Omit<HeatStackSnapshotArgs, "name">> = {},
    opts?: pulumi.CustomResourceOptions,
  ) {
    return new HeatStackSnapshot(name, where as HeatStackSnapshotArgs, { ...opts, id });
  }
}
