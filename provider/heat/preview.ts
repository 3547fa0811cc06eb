/** Asks Heat what it makes of a new stack, and what an update would destroy. Nothing here changes anything. */
import type { Context, FieldName, PlannedChange } from "../lifecycle/definition";
import { InputError, messageOf } from "../lifecycle/errors";
import { hasStatus, type Session } from "../openstack";
import { vanished } from "./actions";
import { heatOf, previewCreate, type StackApi } from "./api";
import { gatherEvidence, unusedName } from "./evidence";
import { forecast } from "./forecast";
import { CONTENT_FIELDS, type StackInputs, type StackOutputs } from "./schema";
import { apiOf } from "./read";
import { contentOf, heldRequest, KEEP_CONTENT, missingTemplate, programRequest } from "./requests";
import { backToSnapshot, changesStack, snapshotContent, snapshotToRestore } from "./update";

type StackReview = PlannedChange<StackInputs, StackOutputs>;

const heatIn = ({ session }: Context<Session>) => `Heat in ${session.location.label}`;

/** A network or an image that the template names may be about to be made by this same run. */
const MISSING_OBJECT = /Error validating value|Parameter '.*' is invalid: .*(not be found|Unable to find)/s;

/** Turns Heat's refusal into an error on the input, and says where the answer came from. */
function explain(error: unknown, context: Context<Session>, certain = false): undefined {
  if (error instanceof InputError || context.signal.aborted) throw error;
  if (!hasStatus(error, 400, 404, 413)) {
    throw new Error(`${heatIn(context)} could not validate the template. ${messageOf(error)}`, {
      cause: error,
    });
  }
  if (certain || !MISSING_OBJECT.test(error.detail)) {
    const field = /^(The (following )?)?parameter/i.test(error.detail) ? "parameters" : "template";
    const fix = error.detail.endsWith("was not provided.")
      ? " Give it a value here, or a default in the template."
      : "";
    throw new InputError(field, `${heatIn(context)} refused it: ${error.detail}${fix}`);
  }
  context.warn(`${heatIn(context)} will refuse the stack unless this changes first: ${error.detail}`);
}

/** Checks no parameter's value. */
async function validateTemplate(context: Context<Session>, inputs: StackInputs): Promise<void> {
  await heatOf(context.session)
    .post("/validate", contentOf(inputs), { repeatable: true })
    .catch((error: unknown) => explain(error, context));
}

async function validateNew(context: Context<Session>, inputs: StackInputs, certain = false): Promise<void> {
  if (inputs.template === undefined) throw missingTemplate();
  try {
    await previewCreate(context.session, unusedName(), contentOf(inputs));
  } catch (error) {
    // A policy may forbid previews, and Heat's can break on a template that it would create.
    if (hasStatus(error, 403, 500)) return validateTemplate(context, inputs);
    explain(error, context, certain);
  }
}

export async function validate(
  context: Context<Session>,
  known: StackInputs,
  unknown: ReadonlySet<FieldName<StackInputs>>,
  olds?: StackInputs,
): Promise<void> {
  if (known.restoreSnapshotId !== undefined) {
    if (olds) return;
    throw new InputError("restoreSnapshotId", "a new stack has no snapshot to restore. Remove it.");
  }
  if (CONTENT_FIELDS.some((field) => field !== "parameters" && unknown.has(field))) return;
  if (!olds && !unknown.has("parameters")) return validateNew(context, known);
  if (!olds && known.template === undefined) throw missingTemplate();
  // With everything known, `review` asks about the update, which validates it too.
  if (unknown.size === 0 || known.template === undefined) return;
  await validateTemplate(context, known);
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
  if (change.deleteFirst && context.session.usesApplicationCredential) {
    context.warn(
      "Keystone may refuse the new stack to an application credential, when the old one has already gone. " +
        "To be safe, log in with a password or by OpenID Connect for this run.",
    );
  }
  if (change.deleteFirst) return validateNew(context, change.inputs, true);
  const onlySuspends = change.changed.size > 0 && !changesStack(change);
  if (change.replacing || (onlySuspends && change.existing.outputs.status?.endsWith("_COMPLETE"))) return;
  const api = await apiOf(context.session, change.existing);
  if (!api) return;
  const request = await plannedRequest(api, change);
  if (snapshotToRestore(change) !== undefined) {
    context.warn("Restoring the snapshot discards what the stack's servers and volumes have stored since.");
  }
  try {
    const evidence = await gatherEvidence(context.session, api, change.existing, request);
    for (const warning of forecast(evidence)) context.warn(warning);
  } catch (error) {
    if (hasStatus(error, 404) && !(await api.show())) throw vanished();
    if (!hasStatus(error, 403, 500)) return explain(error, context);
    context.warn(`${heatIn(context)} could not say what this update will replace. ${messageOf(error)}`);
  }
}
