/** A Heat stack, in the caller's own region or in the one that `context` names. */
import type { InputChanges } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import { markTags, nonceInTags } from "../lifecycle/marks";
import { type Definition, defineProvider } from "../lifecycle/old-definition";
import { cloudCredentials, isSameSet, type Session } from "../openstack";
import { deleteStack } from "./actions";
import { findStack, listStacks } from "./api";
import { comparePlacement, connector, placementFields } from "./connector";
import { isSameFiles } from "./content";
import { create } from "./create";
import { autoName, CONTENT_FIELDS, schema, type StackInputs, type StackOutputs } from "./schema";
import { isSameJson, parseJson } from "./json";
import { hiddenValues, isSameParameters, refuseUndeclared } from "./parameters";
import { review, validate } from "./preview";
import { apiOf, check, read } from "./read";
import type { ExistingStack } from "./requests";
import { update } from "./update";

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
  changes: InputChanges<StackInputs>,
) {
  comparePlacement(olds, inputs, changes);
  const respelled =
    changes.get("parameters") === "update" &&
    isSameParameters(olds.parameters ?? {}, inputs.parameters ?? {}, parseJson(inputs.template));
  if (respelled) changes.set("parameters", "none");
  if (inputs.restoreSnapshotId !== undefined) {
    const ignored = CONTENT_FIELDS.filter((field) => changes.get(field) !== undefined);
    for (const field of ignored) changes.set(field, "none");
    if (ignored.length > 0) {
      changes.warn(`The change to ${ignored.join(" and ")} waits until restoreSnapshotId is removed.`);
    }
  }
  if (inputs.alwaysUpdate) changes.set("alwaysUpdate", "update");
  if (outputs.status === "CHECK_FAILED" && inputs.onCheckFailed === "replace") {
    changes.set("onCheckFailed", "replace");
  }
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

  create,
  probe: check,
  read,
  update,

  async delete(context, existing) {
    const api = await apiOf(context.session, existing);
    if (api) await deleteStack(api, context);
  },
};

export const provider = defineProvider(definition);
