import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { warnOfAbandonedSuccessor } from "./abandoned";
import { assess, type Assessment } from "./assess";
import type { AnyDefinition } from "./definition";
import { ASKING_SECONDS, pick, touchesObject } from "./fields";
import { type Properties, readRequest, type Request } from "./meta";
import { type Operation, runCall } from "./operation";
import { hasUnknown } from "./paths";
import { fieldsWith, makePlan, planFromTable, replacingFields } from "./plan";
import { decodeState, existingOf, hideSecrets, type State, storedMeta, toWire } from "./state";

/** The URN is left out: an alias or a renamed stack is no change. */
function optionsChanged(definition: AnyDefinition, state: State, request: Request): boolean {
  const [before, after] = [state.meta, storedMeta(definition, request)].map(({ urn, ...rest }) =>
    toWire(rest),
  );
  return !isDeepStrictEqual(before, after);
}

function refuseOtherImport(definition: AnyDefinition, state: State, { meta }: Request): void {
  if (meta.import === undefined || meta.orCreate || hasUnknown(meta.import)) return;
  if ([state.id, state.name, state.origin?.reference].includes(meta.import)) return;
  throw new Error(
    `import: this resource already manages the ${definition.noun} ${state.id}. Remove the option, or ` +
      `import ${meta.import} under another resource name.`,
  );
}

function reusedClaims(definition: AnyDefinition, { state, plan, moves }: Assessment, request: Request) {
  if (moves || !definition.claims) return [];
  const held = definition.claims(existingOf(definition, state).inputs, state.outputs);
  const successor = pick(plan.inputs, (field) => field !== "name" || request.inputs.name !== undefined);
  return definition.claims(successor, {}).filter((claim) => held.includes(claim));
}

function warnOfReplacement(definition: AnyDefinition, { state, plan }: Assessment, operation: Operation) {
  const fields = replacingFields(plan);
  if (fields.length > 0 && fields.every((field) => plan.unknown.has(field))) {
    operation.warn(
      `Shown as a replacement because ${fields.join(" and ")} cannot be known yet. It may not happen: ` +
        `the ${definition.noun} is kept if the value turns out the same.`,
    );
  }
  const losses = definition.losses?.(existingOf(definition, state)) ?? [];
  if (losses.length > 0) operation.warn(`Replacing this ${definition.noun} destroys ${losses.join(", ")}.`);
}

/** The diff that follows a `check`, and decides what `up` does. */
export function diff(
  definition: AnyDefinition,
  olds: Properties,
  news: Properties,
): Promise<dynamic.DiffResult> {
  const request = readRequest(news);
  return runCall(request.meta.urn, async (call) => {
    const recorded = decodeState(olds);
    hideSecrets(call, definition, recorded);
    hideSecrets(call, definition, request);
    refuseOtherImport(definition, recorded, request);
    const operation = call.withDeadline(ASKING_SECONDS);
    const assessment = await assess(definition, recorded, request, operation);
    const { plan, state, context, repair } = assessment;

    const replaces = [...replacingFields(plan), ...(state.unhealthy?.repair === "replace" ? ["status"] : [])];
    const replacing = replaces.length > 0;
    // A refusal protects the object from an update; its successor starts afresh.
    if (!replacing && plan.refusals.length > 0)
      throw new Error(plan.refusals.map((e) => e.message).join("\n"));
    if (replacing && request.meta.import !== undefined && plan.unknown.size === 0) {
      throw new Error(
        `${replaces.join(", ")}: this change replaces the ${definition.noun}, which cannot happen while the ` +
          `resource option ${request.meta.orCreate ? "importIfExists" : "import"} is set. ` +
          "Undo the change, or remove the option and run `pulumi up` first.",
      );
    }

    for (const warning of plan.warnings) operation.warn(warning);
    const reason = state.unhealthy?.reason ?? state.failure;
    if (reason)
      operation.warn(`This ${definition.noun} will be ${replacing ? "replaced" : "repaired"}: ${reason}`);
    if (replacing) warnOfReplacement(definition, assessment, operation);
    else await warnOfAbandonedSuccessor(definition, state, request, operation);
    const reused = replacing ? reusedClaims(definition, assessment, request) : [];
    const deleteFirst = reused.length > 0;
    if (deleteFirst) {
      operation.warn(
        `The old ${definition.noun} is deleted first, since the new one needs its ${reused.join(", ")}.`,
      );
    }

    const changed = new Set(fieldsWith(plan, touchesObject));
    if (context && plan.unknown.size === 0 && (changed.size > 0 || repair)) {
      const existing = existingOf(definition, state);
      await definition.review?.(context, { existing, inputs: plan.inputs, changed, replacing, deleteFirst });
    }
    const changes = plan.effects.size > 0 || repair || optionsChanged(definition, state, request);
    return { changes, replaces, deleteBeforeReplace: deleteFirst };
  });
}

/**
 * The diff that the engine asks for with old inputs: to show what a refresh found, and to learn which
 * dependents a delete-first replacement takes with it. It warns of nothing and refuses nothing.
 */
export function quietDiff(
  definition: AnyDefinition,
  olds: Properties,
  news: Properties,
): Promise<dynamic.DiffResult> {
  const state = decodeState(olds);
  const request = readRequest(news);
  return runCall(state.meta.urn, async (call) => {
    hideSecrets(call, definition, state);
    if (state.origin?.by === "get") return { changes: false };
    const byTable = planFromTable(definition, state, request.inputs);
    const plan = byTable.effects.size > 0 ? await makePlan(definition, state, request) : byTable;
    return {
      changes: plan.effects.size > 0 || state.unhealthy !== undefined,
      replaces: replacingFields(plan),
    };
  });
}
