/** A Heat stack, in the caller's own region or in the one that `context` names. */
import type { Definition, Verdicts } from "../lifecycle/definition";
import { InputError, TakenError } from "../lifecycle/errors";
import { markTags, nonceInTags } from "../lifecycle/marks";
import { defineProvider } from "../lifecycle/provider";
import { cloudCredentials, hasStatus, isSameSet, type Session } from "../openstack";
import { deleteStack, followCreate } from "./actions";
import { findStack, heatOf, listStacks, StackApi } from "./api";
import { comparePlacement, connector, placementFields } from "./connector";
import { isSameFiles, isSameJson } from "./content";
import { autoName, CONTENT_FIELDS, schema, type StackInputs, type StackOutputs } from "./inputs";
import { hiddenValues, isSameParameters, parseJson, refuseUndeclared } from "./parameters";
import { review, validate } from "./preview";
import { apiOf, check, outputsOf, read } from "./read";
import { contentOf, type ExistingStack, missingTemplate, settingsOf } from "./requests";
import { finish, update } from "./update";

const defaults = {
  environment: "{}",
  files: {},
  parameters: {},
  tags: [],
  timeoutMinutes: 60,
  disableRollback: true,
  suspended: false,
} satisfies StackInputs;

function compare(
  { inputs: olds, outputs }: ExistingStack,
  inputs: StackInputs,
  verdicts: Verdicts<StackInputs>,
) {
  comparePlacement(olds, inputs, verdicts);
  const respelled =
    verdicts.effectOf("parameters") === "update" &&
    isSameParameters(olds.parameters ?? {}, inputs.parameters ?? {}, parseJson(inputs.template));
  if (respelled) verdicts.set("parameters", "none");
  if (inputs.restoreSnapshotId !== undefined) {
    const ignored = CONTENT_FIELDS.filter((field) => verdicts.effectOf(field) !== undefined);
    for (const field of ignored) verdicts.set(field, "none");
    if (ignored.length > 0) {
      verdicts.warn(`The change to ${ignored.join(" and ")} waits until restoreSnapshotId is removed.`);
    }
  }
  if (inputs.alwaysUpdate) verdicts.set("alwaysUpdate", "update");
  if (outputs.status === "CHECK_FAILED" && inputs.onCheckFailed === "replace") {
    verdicts.set("onCheckFailed", "replace");
  }
}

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

const definition: Definition<StackInputs, StackOutputs, Session, keyof typeof defaults> = {
  noun: "stack",
  schema,
  defaults,
  fields: {
    ...placementFields,
    name: "replace",
    template: { effect: "update", same: isSameJson },
    environment: { effect: "update", same: isSameJson },
    files: { effect: "update", same: isSameFiles },
    parameters: "update",
    tags: { effect: "update", same: isSameSet },
    timeoutMinutes: "update",
    disableRollback: "update",
    suspended: "update",
    restoreSnapshotId: "update",
    checkOnRefresh: "state",
    onCheckFailed: "state",
    alwaysUpdate: "state",
    __problem: "state",
    __secrets: "state",
  },
  connector: {
    ...connector,
    connect(inputs, operation) {
      // Every operation that talks to Heat starts here, and Heat quotes hidden values in its errors.
      operation.hide(hiddenValues(inputs));
      return connector.connect(inputs, operation);
    },
  },
  // A little longer than Heat's own, whose failure names the resource that was stuck.
  timeoutMinutes: (inputs) => (inputs.timeoutMinutes ?? defaults.timeoutMinutes) + 1,
  autoName,
  credentials: cloudCredentials,
  derived: { stackName: ["name"], outputs: [...CONTENT_FIELDS], __restored: [...CONTENT_FIELDS] },
  secretOutputs: (outputs) => (outputs.__hasHidden ? ["outputs"] : []),

  inspect(_operation, { __problem, template, parameters, restoreSnapshotId }) {
    if (__problem) throw new InputError(__problem.field, __problem.problem);
    if (template && parameters && !restoreSnapshotId) refuseUndeclared(parameters, parseJson(template));
  },
  validate,
  compare,
  review,
  claims: ({ name }) => (name === undefined ? [] : [`name ${name}`]),
  losses: ({ name }) => [`every resource and snapshot of ${name}`],

  async find({ session }, { mark }) {
    const stacks = await listStacks(session, { tags_any: Object.values(markTags(mark)).join(",") });
    return stacks.map(({ id, tags }) => ({ id, nonce: nonceInTags(tags ?? []) }));
  },

  lookup: async ({ session }, reference) => (await findStack(session, reference, "import"))?.id,

  async create(context, inputs) {
    const { session, name } = context;
    if (inputs.template === undefined) throw missingTemplate();
    const tags = [...new Set(inputs.tags), ...Object.values(markTags(context.mark))];
    const body = { stack_name: name, ...contentOf(inputs), ...settingsOf(inputs, tags) };
    const id = await context.once(async () => {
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
  },

  probe: check,
  read,
  update,

  async delete(context, existing) {
    const api = await apiOf(context.session, existing);
    if (api) await deleteStack(api, context);
  },
};

export const provider = defineProvider(definition);
