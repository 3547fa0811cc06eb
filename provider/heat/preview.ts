/** Asks Heat what it makes of a new stack, and what an update would destroy. Nothing here changes anything. */
import { randomUUID } from "node:crypto";
import type { Context, Field, Review } from "../lifecycle/definition";
import { InputError, messageOf } from "../lifecycle/errors";
import { hasStatus, HttpError, type Session } from "../openstack";
import { heatOf, type PreviewedResource, type ResourceChanges, type StackApi } from "./api";
import { CONTENT_FIELDS, type StackInputs, type StackOutputs } from "./inputs";
import { apiOf } from "./read";
import { contentOf, heldRequest, missingTemplate, programRequest } from "./requests";
import { listed } from "./status";
import { backToSnapshot, changesStack, KEEP_CONTENT, snapshotContent, snapshotToRestore } from "./update";

type StackReview = Review<StackInputs, StackOutputs>;

const heatIn = ({ session }: Context<Session>) => `Heat in ${session.place.label}`;

/** A network or an image that the template names may be about to be made by this same run. */
const MISSING_OBJECT = /Error validating value|Parameter '.*' is invalid: .*(not be found|Unable to find)/s;

/** Turns Heat's refusal into an error on the input, and says where the answer came from. */
function explain(error: unknown, context: Context<Session>, certain = false): undefined {
  if (error instanceof InputError || context.signal.aborted) throw error;
  if (!(error instanceof HttpError) || !hasStatus(error, 400, 404, 413)) {
    throw new Error(`${heatIn(context)} could not validate the template. ${messageOf(error)}`, {
      cause: error,
    });
  }
  if (certain || !MISSING_OBJECT.test(error.detail)) {
    const field = /^(The )?Parameter/.test(error.detail) ? "parameters" : "template";
    throw new InputError(field, `${heatIn(context)} refused it: ${error.detail}`);
  }
  context.warn(`${heatIn(context)} will refuse the stack unless this changes first: ${error.detail}`);
}

/** All that Heat checks before a create, under a name that no stack has. */
async function previewCreate(context: Context<Session>, inputs: StackInputs, certain = false): Promise<void> {
  if (inputs.template === undefined) throw missingTemplate();
  const body = { ...contentOf(inputs), stack_name: `preview-${randomUUID()}` };
  await heatOf(context.session)
    .post("/stacks/preview", body, { repeatable: true })
    .catch((error: unknown) => explain(error, context, certain));
}

export async function validate(
  context: Context<Session>,
  known: StackInputs,
  unknown: ReadonlySet<Field<StackInputs>>,
  olds?: StackInputs,
): Promise<void> {
  if (known.restoreSnapshotId !== undefined) {
    if (olds) return;
    throw new InputError("restoreSnapshotId", "a new stack has no snapshot to restore. Remove it.");
  }
  if (CONTENT_FIELDS.some((field) => field !== "parameters" && unknown.has(field))) return;
  if (!olds && !unknown.has("parameters")) return previewCreate(context, known);
  if (known.template === undefined && (!olds || olds.template !== undefined)) throw missingTemplate();
  // With everything known, `review` asks about the update, which validates it too.
  if (unknown.size === 0 || known.template === undefined) return;
  await heatOf(context.session)
    .post("/validate", contentOf(known), { repeatable: true })
    .catch((error: unknown) => explain(error, context));
}

/** Says which resources an update destroys, by their path from the top of the stack. */
export function lossesIn(changes: ResourceChanges): string[] {
  const holders = new Map(
    Object.values(changes).flatMap((resources) =>
      resources.flatMap((one) =>
        one.nested_stack_id ? [[one.nested_stack_id.stack_name, one] as const] : [],
      ),
    ),
  );
  const pathOf = (resource: PreviewedResource): string => {
    const holder = holders.get(resource.stack_name);
    const above = holder ? pathOf(holder) : resource.parent_resource;
    return above === undefined ? resource.resource_name : `${above}/${resource.resource_name}`;
  };
  return (["replaced", "deleted"] as const).flatMap((fate) => {
    const names = changes[fate].map((resource) => `${pathOf(resource)} (${resource.resource_type})`).sort();
    return names.length > 0 ? [`Inside the stack, these will be ${fate}: ${listed(names, ", ", 50)}.`] : [];
  });
}

async function plannedRequest(api: StackApi, change: StackReview) {
  const { existing, inputs } = change;
  if (inputs.restoreSnapshotId === undefined)
    return programRequest(inputs, [existing.inputs], existing.imported);
  const snapshotId = snapshotToRestore(change);
  if (snapshotId !== undefined) return heldRequest(await snapshotContent(api, snapshotId));
  const restored = existing.outputs.__restored;
  return (restored && (await backToSnapshot(api, restored))) ?? KEEP_CONTENT;
}

export async function review(context: Context<Session>, change: StackReview): Promise<void> {
  if (change.deleteFirst) return previewCreate(context, change.inputs, true);
  const onlySuspends = change.changed.size > 0 && !changesStack(change);
  if (change.replacing || (onlySuspends && change.existing.outputs.status?.endsWith("_COMPLETE"))) return;
  const api = await apiOf(context.session, change.existing);
  if (!api) return;
  const request = await plannedRequest(api, change);
  if (snapshotToRestore(change) !== undefined) {
    context.warn("Restoring the snapshot discards what the stack's servers and volumes have stored since.");
  }
  try {
    for (const loss of lossesIn(await api.previewUpdate(request))) context.warn(loss);
  } catch (error) {
    if (hasStatus(error, 404) && !(await api.show())) {
      throw new Error("The stack has been deleted. Run `pulumi refresh` to drop it from state.");
    }
    if (!hasStatus(error, 403, 500)) return explain(error, context);
    context.warn(`${heatIn(context)} could not say what this update will replace. ${messageOf(error)}`);
  }
}
