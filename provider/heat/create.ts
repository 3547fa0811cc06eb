import type { CreateContext } from "../lifecycle/definition";
import { TakenError } from "../lifecycle/errors";
import { markTags } from "../lifecycle/marks";
import { hasStatus, type Session, toRequest } from "../openstack";
import { waitForCreate } from "./actions";
import { createStack, StackApi } from "./api";
import { requireTemplate } from "./content/body";
import { fields, type Inputs, type Outputs } from "./fields";
import { finish } from "./update";

export function autoName(logicalName: string, suffix: string): string {
  const allowed = logicalName.replace(/[^\w.-]+/g, "-").replace(/^(?![A-Za-z])/, "stack-");
  return `${allowed.slice(0, 100)}-${suffix}`;
}

/** A little longer than Heat's own, whose failure names the resource that was stuck. */
export const timeoutMinutes = (inputs: Inputs): number =>
  (inputs.timeoutMinutes ?? fields.timeoutMinutes.default) + 1;

function explainRefusal(error: unknown, name: string): never {
  if (hasStatus(error, 409)) throw new TakenError(`The name "${name}"`, name);
  // Heat passes on Keystone's refusal without its reason.
  if (!hasStatus(error, 403) || !error.detail.startsWith("Access was denied")) throw error;
  throw new Error(
    `${error.message}. Heat makes a trust for each new stack, and Keystone refuses one to an application ` +
      "credential (older releases, only to a restricted one). If you use one, log in with a password or by OpenID Connect.",
    { cause: error },
  );
}

export async function create(context: CreateContext<Session, Outputs>, inputs: Inputs): Promise<Outputs> {
  const { session, name } = context;
  const tags = [...(inputs.tags ?? []), ...Object.values(markTags(context.mark))];
  const body = toRequest(fields, { ...requireTemplate(inputs), name, tags });
  const id = await context.createOnce(() =>
    createStack(session, body).catch((error) => explainRefusal(error, name)),
  );
  context.record({ stackName: name });

  const api = new StackApi(session, name, id);
  await waitForCreate(api, context, !inputs.disableRollback);
  return finish(api, inputs, context);
}
