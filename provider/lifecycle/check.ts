import { isDeepStrictEqual } from "node:util";
import type { AnyDefinition } from "./definition";
import { InputError } from "./errors";
import { ASKING_SECONDS, isRoute, pick, ruleOf, secretPaths, withDefaults } from "./fields";
import { adopt, importReference } from "./import";
import { type Properties, readRequest, type Request } from "./meta";
import { type Call, runCall } from "./operation";
import { hasUnknown } from "./paths";
import { connect } from "./location";
import { problemsWith } from "./problems";
import { withSecretsAt } from "./secrets";
import { hideSecrets, toWire } from "./state";

async function lookAhead(call: Call, definition: AnyDefinition, request: Request, olds?: Request) {
  const { inputs, meta } = request;
  const operation = call.withDeadline(ASKING_SECONDS);
  const unknown = new Set(Object.keys(inputs).filter((field) => hasUnknown(inputs[field])));
  const known = pick(
    withDefaults(definition, inputs, meta.import !== undefined),
    (field) => !unknown.has(field),
  );
  await definition.inspect?.(operation, known, unknown);

  const canAsk =
    !hasUnknown(meta) && ![...unknown].some((field) => isRoute(ruleOf(definition, field).effect));
  if (!canAsk) {
    if (meta.import !== undefined && !olds)
      call.log("info", `Importing an existing ${definition.noun}, once it is known where.`);
    return;
  }
  const reference = olds ? undefined : await importReference(definition, request, operation);
  if (reference !== undefined) {
    call.log("info", `Importing the existing ${definition.noun} ${reference}. It will not be changed.`);
    if (unknown.size === 0) await adopt(definition, request, reference, operation);
  } else if (definition.validate && !isDeepStrictEqual(olds?.inputs, inputs)) {
    const { context } = await connect(definition, known, operation);
    await definition.validate(context, known, unknown, olds?.inputs);
  }
}

export function check(definition: AnyDefinition, olds: Properties, news: Properties) {
  const request = readRequest(news);
  const previous = olds.__meta === undefined ? undefined : readRequest(olds);
  return runCall(request.meta.urn, async (call) => {
    hideSecrets(call, definition, request);
    if (previous) hideSecrets(call, definition, previous);
    const problems = problemsWith(definition.schema, request.inputs);
    try {
      if (problems.length === 0) await lookAhead(call, definition, request, previous);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(error.message);
    }
    return {
      inputs: toWire(withSecretsAt(news, secretPaths(definition, request))),
      // The engine prints the value of a property that a failure names, secret or not.
      failures: problems.map((problem) => ({ property: "", reason: call.redact(problem) })),
    };
  });
}
