import type { Check, Context } from "../lifecycle/definition";
import { InputError, messageOf } from "../lifecycle/errors";
import { hasStatus, type Session } from "../openstack";
import { exportNoStack, previewCreate, validateTemplate } from "./api";
import { parseJson } from "./content/json";
import { refuseUndeclared } from "./content/parameters";
import { contentBody, requireTemplate } from "./content/body";
import { CONTENT_FIELDS, type Inputs } from "./fields";

/** A network or an image that the template names may be about to be made by this same run. */
const MISSING_OBJECT = /Error validating value|Parameter '.*' is invalid: .*(not be found|Unable to find)/s;

/** Turns Heat's refusal into an error on the input, or a warning, and says which Heat answered. */
export function reportRefusal(error: unknown, context: Context<Session>, objectsMustExist = false): void {
  if (error instanceof InputError || context.signal.aborted) throw error;
  const heat = `Heat in ${context.session.location.label}`;
  if (!hasStatus(error, 400, 404, 413)) {
    throw new Error(`${heat} could not validate the template. ${messageOf(error)}`, { cause: error });
  }
  const { detail } = error;
  if (!objectsMustExist && MISSING_OBJECT.test(detail)) {
    return context.warn(`${heat} will refuse the stack unless this changes first: ${detail}`);
  }
  const field = /^(The (following )?)?parameter/i.test(detail) ? "parameters" : "template";
  const fix = detail.endsWith("was not provided.")
    ? " Give it a value here, or a default in the template."
    : "";
  throw new InputError(field, `${heat} refused it: ${detail}${fix}`);
}

/** Checks no parameter's value. */
function checkTemplate(context: Context<Session>, inputs: Inputs): Promise<void> {
  return validateTemplate(context.session, contentBody(inputs)).catch((error) =>
    reportRefusal(error, context),
  );
}

export async function checkNewStack(context: Context<Session>, inputs: Inputs, objectsMustExist = false) {
  try {
    await previewCreate(context.session, contentBody(requireTemplate(inputs)));
  } catch (error) {
    // A policy may forbid previews, and Heat's can break on a template that it would create.
    if (hasStatus(error, 403, 500)) return checkTemplate(context, inputs);
    reportRefusal(error, context, objectsMustExist);
  }
}

export const abandonRefused = (detail: string): InputError =>
  new InputError(
    "onDelete",
    `this cloud does not let a stack be abandoned: ${detail} Have its operator set enable_stack_abandon, or ` +
      "remove onDelete. The resource option retainOnDelete leaves the whole stack in Heat.",
  );

async function checkAbandon(session: Session): Promise<void> {
  try {
    await exportNoStack(session);
  } catch (error) {
    if (hasStatus(error, 400)) throw abandonRefused(error.detail);
    // Exporting has a policy of its own.
    if (!hasStatus(error, 403)) throw error;
  }
}

export const check: Check<Inputs, Session> = {
  inputs(_operation, { known: { __problem, template, parameters, restoreSnapshotId } }) {
    if (__problem) throw new InputError(__problem.field, __problem.problem);
    if (template && parameters && !restoreSnapshotId) refuseUndeclared(parameters, parseJson(template));
  },

  async withService(context, { known, unknown, olds }) {
    if (known.onDelete === "abandon" && olds?.onDelete !== "abandon") await checkAbandon(context.session);
    if (known.restoreSnapshotId !== undefined) {
      if (olds) return;
      throw new InputError("restoreSnapshotId", "a new stack has no snapshot to restore. Remove it.");
    }
    if (CONTENT_FIELDS.some((field) => field !== "parameters" && unknown.has(field))) return;
    if (!olds && unknown.has("parameters")) return checkTemplate(context, requireTemplate(known));
    if (!olds) return checkNewStack(context, known);
    // With everything known, `diff` has Heat preview the update, which validates it too.
    if (unknown.size > 0 && known.template !== undefined) await checkTemplate(context, known);
  },
};
