import type { CreateContext } from "../lifecycle/definition";
import { TakenError } from "../lifecycle/errors";
import { markTags } from "../lifecycle/marks";
import { hasStatus, type Session } from "../openstack";
import { followCreate } from "./actions";
import { heatOf, StackApi } from "./api";
import type { StackInputs, StackOutputs } from "./schema";
import { outputsOf } from "./read";
import { contentOf, missingTemplate, settingsOf } from "./requests";
import { finish } from "./update";

function explained(error: unknown, name: string): unknown {
  if (hasStatus(error, 409)) return new TakenError(`The name "${name}"`, name);
  // Heat passes on Keystone's refusal without its reason.
  if (!hasStatus(error, 403) || !error.detail.startsWith("Access was denied")) return error;
  return new Error(
    `${error.message}. Heat makes a trust for each new stack, and Keystone refuses one to an application ` +
      "credential (older releases, only to a restricted one). If you use one, log in with a password or by OpenID Connect.",
    { cause: error },
  );
}

export async function create(
  context: CreateContext<Session, StackOutputs>,
  inputs: StackInputs & { suspended: boolean },
): Promise<StackOutputs> {
  const { session, name } = context;
  if (inputs.template === undefined) throw missingTemplate();
  const tags = [...new Set(inputs.tags), ...Object.values(markTags(context.mark))];
  const body = { stack_name: name, ...contentOf(inputs), ...settingsOf(inputs, tags) };
  const id = await context.createOnce(async () => {
    try {
      return (await heatOf(session).post<{ stack: { id: string } }>("/stacks", body)).stack.id;
    } catch (error) {
      throw explained(error, name);
    }
  });
  context.record({ stackName: name });
  const api = new StackApi(session, name, id);
  await followCreate(api, context, !inputs.disableRollback);
  return outputsOf(await finish(api, inputs.suspended, context), inputs, context);
}
