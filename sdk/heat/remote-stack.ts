import * as pulumi from "@pulumi/pulumi";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withCloud } from "../core/stack-config";
import { collectedInputs } from "./inputs";
import { type HeatPlacementArgs, placementsByStack } from "./placement";

type Input<T> = pulumi.Input<T>;

/** Unless it says otherwise, changing a field updates the stack, and the preview says what that destroys. */
export interface HeatRemoteStackArgs extends HeatPlacementArgs {
  /**
   * The stack's name, which is unique in its project. **Changing it replaces the stack.**
   * @default the resource's name and a random suffix
   */
  name?: Input<string>;
  /**
   * The template, as YAML or JSON text or as an object, in Heat's own keys. The files that it names are
   * relative to the program's folder. Give this or `templateFile`.
   */
  template?: Input<string | Record<string, unknown>>;
  /**
   * The template's path, relative to the program's folder, or its URL. Nested templates and `get_file` are
   * followed from there. A change to any of them updates the stack.
   */
  templateFile?: Input<string>;
  /** Paths or URLs of environments. Later ones win, and each one's registry is relative to it. */
  environmentFiles?: Input<Input<string>[]>;
  /**
   * An environment, as text or an object. It wins over `environmentFiles`.
   * @example { resource_registry: { "My::Server": "lib/server.yaml" } }
   */
  environment?: Input<string | Record<string, unknown>>;
  /**
   * Text for files that the templates name, in place of reading them.
   * @example { "setup.sh": pulumi.interpolate`echo ${db.ipAddress}` }
   */
  files?: Input<Record<string, Input<string>>>;
  /**
   * The parameters' values: text, numbers, booleans, lists or maps. They win over the environments', and one
   * that is removed returns to its default.
   */
  parameters?: Input<Record<string, unknown>>;
  /** Tags of up to 80 characters, with no comma. Tags that others put on the stack are kept. */
  tags?: Input<Input<string>[]>;
  /**
   * How long Heat may take over one action before it fails the stack.
   * @default 60
   */
  timeoutMinutes?: Input<number>;
  /**
   * Keeps what a failed create or update left, to be looked at and then repaired. With `false` Heat undoes it.
   * @default true
   */
  disableRollback?: Input<boolean>;
  /**
   * Suspends the stack's resources. A suspended stack is resumed for the length of an update.
   * @default false
   */
  suspended?: Input<boolean>;
  /**
   * Has Heat check each resource on `pulumi refresh`. Changing it touches nothing.
   * @default false
   */
  checkOnRefresh?: Input<boolean>;
  /**
   * What the next `up` does to a stack whose check failed. An update replaces only the resources that failed;
   * `"replace"` **destroys the whole stack** and makes another.
   * @default "update"
   */
  onCheckFailed?: Input<"update" | "replace">;
  /**
   * Sends an update on every `up`, and leaves it to the stack's resources whether they change.
   * @default false
   */
  alwaysUpdate?: Input<boolean>;
  /**
   * Has each update look at the real objects, and not only at Heat's records: it puts back what was changed and
   * makes again what was deleted. Turning it on updates the stack.
   * @default false
   */
  converge?: Input<boolean>;
  /**
   * What becomes of an update that Heat is still running when Pulumi times out, or is killed and run again.
   * `"cancel"` stops it where it is, and `"rollback"` also undoes it.
   * @default "wait"
   */
  onUnfinishedUpdate?: Input<"wait" | "cancel" | "rollback">;
  /**
   * With `"abandon"`, a delete or a replacement removes the stack from Heat and leaves its resources running.
   * The cloud must allow that.
   * @default "delete"
   */
  onDelete?: Input<"delete" | "abandon">;
  /**
   * Restores this snapshot, once, which **discards what was stored since**. While it stays set, the snapshot's
   * template and parameters stand in for the program's. Write the id out: the snapshot depends on the stack.
   */
  restoreSnapshotId?: Input<string>;
}

const OUTPUTS = ["stackName", "status", "outputs"] as const;

export interface HeatRemoteStack extends InputsAsOutputs<
  HeatRemoteStackArgs,
  (typeof OUTPUTS)[number] | "template" | "templateFile" | "environment" | "environmentFiles" | "files"
> {}

/**
 * A Heat stack, in your own region or in another region, project or cloud.
 *
 * @example
 * const app = new HeatRemoteStack("app", {
 *   context: { regionName: "RegionTwo" },
 *   templateFile: "heat/app.yaml",
 *   parameters: { size: 3 },
 * });
 * export const url = app.outputs.url;
 */
export class HeatRemoteStack extends PrivateCloudResource {
  /** The stack's name in Heat. */
  declare readonly stackName: pulumi.Output<string>;
  /** Heat's status, such as `CREATE_COMPLETE`. */
  declare readonly status: pulumi.Output<string>;
  /** The template's outputs, with their own types. They are secret if any parameter is secret or hidden. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- only the template knows their types
  declare readonly outputs: pulumi.Output<Record<string, any>>;

  constructor(name: string, args: HeatRemoteStackArgs, opts?: ResourceOptions) {
    const { template, templateFile, environment, environmentFiles, files, ...rest } = withCloud(args);
    const { inputs, warnings } = collectedInputs({
      template,
      templateFile,
      environment,
      environmentFiles,
      files,
    });
    super("HeatRemoteStack", name, { ...rest, ...inputs }, OUTPUTS, opts);
    placementsByStack.set(this, { cloud: args?.cloud, region: args?.region, context: args?.context });
    warnings?.apply((all) => all?.forEach((warning) => void pulumi.log.warn(warning, this)));
  }

  /** Looks up a stack by its id or name, without managing it. */
  static get(
    name: string,
    id: Input<string>,
    where: HeatPlacementArgs = {},
    opts?: pulumi.CustomResourceOptions,
  ) {
    return new HeatRemoteStack(name, where, { ...opts, id });
  }
}
