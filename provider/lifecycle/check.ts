import { isDeepStrictEqual } from "node:util";
import type { AnyDefinition } from "./definition";
import { InputError } from "./errors";
import { changeOf, isConnectionSetting, pick, withDefaults } from "./fields";
import { adopt, importReference } from "./import";
import { warnOfLeftoverToDelete } from "./leftovers";
import { connect } from "./location";
import { type Properties, readRequest, type Request } from "./meta";
import { type Call, runCall } from "./operation";
import { hasUnknown } from "./paths";
import { problemsWith } from "./problems";
import type { Run } from "./run";
import { hideSecrets, secretPaths, withOldSecrets, withSecretsAt } from "./secrets";
import { toJson } from "./state";
import { READ_ONLY_TIMEOUT_SECONDS } from "./timeouts";

/** What a schema cannot tell: the resource's own checks, and whether an import would work. */
async function checkValidInputs(call: Call, definition: AnyDefinition, request: Request, olds?: Request) {
  const { fields, noun, check } = definition;
  const { inputs, meta } = request;
  const operation = call.withDeadline(READ_ONLY_TIMEOUT_SECONDS);
  const unknown = new Set(Object.keys(inputs).filter((name) => hasUnknown(inputs[name])));
  const known = pick(withDefaults(fields, inputs, meta.import !== undefined), (name) => !unknown.has(name));
  const knownInputs = { known, unknown, given: inputs, olds: olds?.inputs };
  await check?.inputs?.(operation, knownInputs);

  if (hasUnknown(meta) || [...unknown].some((name) => isConnectionSetting(changeOf(fields, name)))) {
    if (meta.import !== undefined && !olds)
      call.log("info", `Importing an existing ${noun}, once it is known where.`);
    return;
  }
  const reference = olds ? undefined : await importReference(definition, request, operation);
  if (reference !== undefined) {
    call.log("info", `Importing the existing ${noun} ${reference}. It will not be changed.`);
    if (unknown.size === 0) await adopt(definition, request, reference, operation);
  } else if (!olds || (check?.withService && !isDeepStrictEqual(olds.inputs, inputs))) {
    const connected = await connect(definition, known, operation);
    if (!olds) await warnOfLeftoverToDelete(definition, connected, { meta, known, unknown });
    await check?.withService?.(connected.context, knownInputs);
  }
}

export function check(definition: AnyDefinition, olds: Properties, news: Properties, run: Run) {
  const given = readRequest(news);
  const { urn } = given.meta;
  const previous = olds.__meta === undefined ? undefined : readRequest(olds);
  if (previous) {
    run.checked.add(urn);
    run.oldInputs.set(urn, previous);
    run.newInputs.delete(urn);
  } else run.newInputs.set(urn, given.inputs);
  const earlier = run.oldInputs.get(urn);
  const request = earlier ? withOldSecrets(definition, given, earlier) : given;
  return runCall(urn, async (call) => {
    hideSecrets(call, definition, request, ...(earlier ? [earlier] : []));
    const problems = problemsWith(definition.schema, request.inputs);
    try {
      if (problems.length === 0) await checkValidInputs(call, definition, request, previous);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(error.message);
    }
    return {
      inputs: toJson(withSecretsAt({ ...news, __meta: request.meta }, secretPaths(definition, request))),
      // The engine prints the value of a property that a failure names, secret or not.
      failures: problems.map((problem) => ({ property: "", reason: call.redact(problem) })),
    };
  });
}
