import type { Diff, InputChanges } from "../lifecycle/definition";
import { messageOf } from "../lifecycle/errors";
import { hasStatus, type Session } from "../openstack";
import { stackDeletedError } from "./actions";
import { checkNewStack, reportRefusal } from "./check";
import { parseJson } from "./content/json";
import { isSameParameters } from "./content/parameters";
import { KEEP_CONTENT, updateTo } from "./content/body";
import { CONTENT_FIELDS, type ContextInputs, type Inputs, type Outputs } from "./fields";
import { apiOf } from "./read";
import { fetchUpdatePreview } from "./resource-changes/fetch";
import { warningsFor } from "./resource-changes/warnings";
import { snapshotContent, snapshotToRestore } from "./restore";
import { contentUpdate, needsStackUpdate } from "./update";

/** Of `context`, only the region may move an object. A credential that is not known yet does not. */
export function diffContext(olds: ContextInputs, news: ContextInputs, changes: InputChanges<ContextInputs>) {
  const mayDiffer = changes.unknown.some(
    ([field, part = "regionName"]) => field === "context" && part === "regionName",
  );
  if (mayDiffer || olds.context?.regionName !== news.context?.regionName) changes.set("context", "location");
}

export const diff: Diff<Inputs, Outputs, Session> = {
  inputs({ inputs: olds, outputs }, inputs, changes) {
    diffContext(olds, inputs, changes);
    // What a value means depends on the type that the template gives it, which a descriptor cannot see.
    const isRespelled =
      changes.get("parameters") === "update" &&
      isSameParameters(olds.parameters ?? {}, inputs.parameters ?? {}, parseJson(inputs.template));
    if (isRespelled) changes.set("parameters", "none");

    const deferred = CONTENT_FIELDS.filter((field) => changes.get(field) !== undefined);
    if (inputs.restoreSnapshotId !== undefined && deferred.length > 0) {
      for (const field of deferred) changes.set(field, "none");
      changes.warn(`The change to ${deferred.join(" and ")} waits until restoreSnapshotId is removed.`);
    }
    if (inputs.alwaysUpdate) changes.set("alwaysUpdate", "update");
    if (outputs.status === "CHECK_FAILED" && inputs.onCheckFailed === "replace") {
      changes.set("onCheckFailed", "replace");
    }
  },

  async withService(context, change) {
    const { session } = context;
    const { existing, changed } = change;
    if (change.deleteFirst && session.usesApplicationCredential) {
      context.warn(
        "Keystone may refuse the new stack to an application credential, when the old one has already gone. " +
          "To be safe, log in with a password or by OpenID Connect for this run.",
      );
    }
    if (change.deleteFirst) return checkNewStack(context, change.inputs, true);
    const onlySuspends = changed.size > 0 && !needsStackUpdate(change);
    if (change.replacing || (onlySuspends && existing.outputs.status?.endsWith("_COMPLETE"))) return;
    const api = await apiOf(session, existing);
    if (!api) return;

    if (change.inputs.converge) {
      context.warn(
        "With converge, Heat may also replace resources that were changed or deleted outside it. Its preview cannot say which.",
      );
    }
    const snapshotId = snapshotToRestore(change);
    const request = snapshotId
      ? updateTo(await snapshotContent(api, snapshotId))
      : await contentUpdate(api, change);
    if (snapshotId) {
      context.warn("Restoring the snapshot discards what the stack's servers and volumes have stored since.");
    }
    try {
      const preview = await fetchUpdatePreview(api, existing, request ?? KEEP_CONTENT);
      for (const warning of warningsFor(preview)) context.warn(warning);
    } catch (error) {
      if (hasStatus(error, 404) && !(await api.show())) throw stackDeletedError();
      if (!hasStatus(error, 403, 500)) return reportRefusal(error, context);
      context.warn(
        `Heat in ${session.location.label} could not say what this update will replace. ${messageOf(error)}`,
      );
    }
  },

  uniqueValues: ({ name }) => (name === undefined ? [] : [`name ${name}`]),
  dataLost: ({ name, inputs }) => [
    inputs.onDelete === "abandon" ? `every snapshot of ${name}` : `every resource and snapshot of ${name}`,
  ],
};
