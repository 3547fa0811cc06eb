import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { compare, compareFields, fieldsWith, replacingFields } from "./compare";
import type { AnyDefinition } from "./definition";
import { pick, touchesObject } from "./fields";
import { dropSavedEntries } from "./journal-files";
import { warnOfInterruptedReplacement } from "./leftovers";
import { type Properties, readRequest, type Request } from "./meta";
import { afterUnfinishedMove } from "./move";
import { type Operation, runCall } from "./operation";
import { hasUnknown } from "./paths";
import { makePlan, type Plan } from "./plan";
import { hideSecrets } from "./secrets";
import { decodeState, existingOf, optionsChanged, requestOf, type State, toJson } from "./state";
import { READ_ONLY_TIMEOUT_SECONDS } from "./timeouts";
import { withInterruptedUpdates } from "./update-entry";

interface Decision {
  result: Required<Pick<dynamic.DiffResult, "changes" | "replaces" | "deleteBeforeReplace">>;
  warnings: string[];
}

function refuseOtherImport({ noun }: AnyDefinition, state: State, { meta }: Request): void {
  if (meta.import === undefined || meta.orCreate || hasUnknown(meta.import)) return;
  if ([state.id, state.name, state.origin?.reference].includes(meta.import)) return;
  throw new Error(
    `import: this resource already manages the ${noun} ${state.id}. Remove the option, or ` +
      `import ${meta.import} under another resource name.`,
  );
}

function healthWarnings({ noun }: AnyDefinition, state: State, outcome: "repaired" | "replaced"): string[] {
  const reason = state.unhealthy?.reason ?? state.failure;
  return reason ? [`This ${noun} will be ${outcome}: ${reason}`] : [];
}

function decideOnUpdate(definition: AnyDefinition, plan: Plan, request: Request): Decision {
  if (plan.refusals.length > 0) throw new Error(plan.refusals.map(({ message }) => message).join("\n"));
  const changes = plan.changes.size > 0 || plan.repair || optionsChanged(definition, plan.state, request);
  return {
    result: { changes, replaces: [], deleteBeforeReplace: false },
    warnings: [...plan.warnings, ...healthWarnings(definition, plan.state, "repaired")],
  };
}

/** The unique values of the old object that the new one needs. */
function reusedValues(definition: AnyDefinition, { state, inputs, moves }: Plan, request: Request): string[] {
  const { diff } = definition;
  if (moves || !diff?.uniqueValues) return [];
  const taken = diff.uniqueValues(existingOf(definition, state).inputs, state.outputs);
  const newInputs = pick(inputs, (name) => name !== "name" || request.inputs.name !== undefined);
  return diff.uniqueValues(newInputs, {}).filter((value) => taken.includes(value));
}

/** The plan's refusals do not count here: they protect the old object from an update. */
function decideOnReplacement(definition: AnyDefinition, plan: Plan, request: Request): Decision {
  const { noun } = definition;
  const fields = replacingFields(plan);
  const replaces = plan.state.unhealthy?.repair === "replace" ? [...fields, "status"] : fields;
  if (request.meta.import !== undefined && plan.unknown.size === 0) {
    throw new Error(
      `${replaces.join(", ")}: this change replaces the ${noun}, which cannot happen while the ` +
        `resource option ${request.meta.orCreate ? "importIfExists" : "import"} is set. ` +
        "Undo the change, or remove the option and run `pulumi up` first.",
    );
  }
  const warnings = [...plan.warnings, ...healthWarnings(definition, plan.state, "replaced")];
  if (fields.length > 0 && fields.every((name) => plan.unknown.has(name))) {
    warnings.push(
      `Shown as a replacement because ${fields.join(" and ")} cannot be known yet. It may not happen: ` +
        `the ${noun} is kept if the value turns out the same.`,
    );
  }
  const lost = definition.diff?.dataLost?.(existingOf(definition, plan.state)) ?? [];
  if (lost.length > 0) warnings.push(`Replacing this ${noun} destroys ${lost.join(", ")}.`);
  const reused = reusedValues(definition, plan, request);
  if (reused.length > 0) {
    warnings.push(`The old ${noun} is deleted first, since the new one needs its ${reused.join(", ")}.`);
  }
  return { result: { changes: true, replaces, deleteBeforeReplace: reused.length > 0 }, warnings };
}

async function previewMove(
  definition: AnyDefinition,
  { state, inputs }: Plan,
  { to, ends }: NonNullable<Plan["move"]>,
  operation: Operation,
): Promise<void> {
  if (ends) await definition.move?.check(ends, existingOf(definition, state), inputs);
  else
    operation.warn(
      `This ${definition.noun} is in ${to.location.label} already, and is managed there from now on.`,
    );
}

/**
 * The dynamic host cannot say which inputs changed, so a replacement shows every output as removed and a refresh
 * marks nothing. Told that it is unknown whether anything changed, the engine compares its own old and new inputs,
 * and shows that. So it is told so whenever it is sure to find a change, and none in `__meta`.
 */
function lettingEngineShowInputs(
  result: dynamic.DiffResult,
  olds: Request | undefined,
  news: Request,
): dynamic.DiffResult {
  const isSameAsJson = (a: unknown, b: unknown) => isDeepStrictEqual(toJson(a), toJson(b));
  const canShow =
    result.changes && olds && isSameAsJson(olds.meta, news.meta) && !isSameAsJson(olds.inputs, news.inputs);
  return canShow ? { ...result, changes: undefined } : result;
}

/**
 * The diff that follows a `check`, and decides what `up` does.
 * @param oldInputs The engine's. After a failure they are not those in our state.
 */
export function diff(
  definition: AnyDefinition,
  olds: Properties,
  news: Properties,
  oldInputs: Request | undefined,
): Promise<dynamic.DiffResult> {
  const request = readRequest(news);
  return runCall(request.meta.urn, async (call) => {
    const saved = decodeState(definition, olds);
    dropSavedEntries({ ...saved, meta: { ...saved.meta, journalDir: request.meta.journalDir } });
    const recorded = withInterruptedUpdates(saved, request.meta);
    hideSecrets(call, definition, recorded, request);
    refuseOtherImport(definition, recorded, request);
    const operation = call.withDeadline(READ_ONLY_TIMEOUT_SECONDS);

    const located = await afterUnfinishedMove(definition, recorded, operation, "locate", request);
    const plan = await makePlan(definition, located, request, operation);
    const replacing = replacingFields(plan).length > 0 || plan.state.unhealthy?.repair === "replace";
    const { result, warnings } = (replacing ? decideOnReplacement : decideOnUpdate)(
      definition,
      plan,
      request,
    );

    for (const warning of warnings) operation.warn(warning);
    if (!replacing) await warnOfInterruptedReplacement(definition, plan.state, request, operation);
    const changed = new Set(fieldsWith(plan, touchesObject));
    if (plan.move && plan.unknown.size === 0) await previewMove(definition, plan, plan.move, operation);
    if (plan.context && plan.unknown.size === 0 && (changed.size > 0 || (plan.repair && !plan.move))) {
      const change = { existing: existingOf(definition, plan.state), inputs: plan.inputs, changed };
      const deleteFirst = result.deleteBeforeReplace;
      await definition.diff?.withService?.(plan.context, {
        ...change,
        replacing,
        deleteFirst,
        failedUpdates: plan.state.failedUpdates ?? [],
      });
    }
    return replacing ? lettingEngineShowInputs(result, oldInputs, request) : result;
  });
}

function dependentWarning(definition: AnyDefinition, state: State, causes: string[]): string {
  const lost = definition.diff?.dataLost?.(existingOf(definition, state)) ?? [];
  return (
    `This ${definition.noun} is deleted and made again, because its ${causes.join(" and ")} depends on a resource ` +
    `that is deleted before it is replaced.${lost.length > 0 ? ` That destroys ${lost.join(", ")}.` : ""}`
  );
}

/**
 * The diff that the engine asks for with old inputs: to show what a refresh found, and to learn which
 * dependents a delete-first replacement takes with it. It refuses nothing, and warns only of such a dependent.
 */
export function quietDiff(
  definition: AnyDefinition,
  olds: Properties,
  news: Properties,
): Promise<dynamic.DiffResult> {
  const state = decodeState(definition, olds);
  const request = readRequest(news);
  return runCall(state.meta.urn, async (call) => {
    hideSecrets(call, definition, state);
    if (state.origin?.by === "get") return { changes: false };
    const existing = existingOf(definition, state);
    const byFields = compareFields(definition.fields, existing, request.inputs);
    const comparison = byFields.changes.size > 0 ? await compare(definition, existing, request) : byFields;
    const changes =
      comparison.changes.size + comparison.keptDrift.length > 0 || state.unhealthy !== undefined;
    const replaces = replacingFields(comparison);
    const causes = replaces.filter((name) => comparison.unknown.has(name));
    if (causes.length > 0) call.log("warning", dependentWarning(definition, state, causes));
    // With an unknown this is no refresh, and the engine has other inputs than those in our state.
    const refreshed = comparison.unknown.size === 0 ? requestOf(state) : undefined;
    return lettingEngineShowInputs({ changes, replaces }, refreshed, request);
  });
}
