/** Takes an existing object into state, changing nothing. */
import { compare, fieldsWith } from "./compare";
import type { AnyDefinition } from "./definition";
import { InputError } from "./errors";
import { touchesObject, withDefaults } from "./fields";
import type { Request } from "./meta";
import type { Operation } from "./operation";
import { connect } from "./location";
import { secretFields } from "./secrets";
import { existingOf, observe, type State, metaInState, timeAfter } from "./state";

export async function lookUp(
  definition: AnyDefinition,
  request: Request,
  origin: NonNullable<State["origin"]>,
  operation: Operation,
): Promise<State> {
  const { inputs } = request;
  const { context, location } = await connect(definition, inputs, operation);
  const id = await definition.findId(
    context,
    origin.reference,
    withDefaults(definition.fields, inputs, true),
  );
  if (id !== undefined) {
    const state: State = {
      id,
      name: inputs.name ?? origin.reference,
      location,
      inputs,
      outputs: {},
      ...metaInState(definition, request),
      origin,
    };
    const seen = await definition.read(context, existingOf(definition, state));
    if (seen) return observe(definition, state, seen);
  }
  const fix =
    origin.by === "import" ? "Correct the option, or remove it to create one." : "Check the reference.";
  throw new InputError(
    origin.by,
    `no ${definition.noun} has the id or name "${origin.reference}" in ${location.label}. ${fix}`,
  );
}

/** The reference to import by, unless the object is to be created. */
export async function importReference(
  definition: AnyDefinition,
  { inputs, meta }: Request,
  operation: Operation,
): Promise<string | undefined> {
  if (meta.import === undefined || !meta.orCreate) return meta.import;
  const { context } = await connect(definition, inputs, operation);
  const id = await definition.findId(context, meta.import, withDefaults(definition.fields, inputs, true));
  return id === undefined ? undefined : meta.import;
}

export async function adopt(
  definition: AnyDefinition,
  request: Request,
  reference: string,
  operation: Operation,
): Promise<State> {
  const state = await lookUp(definition, request, { by: "import", reference }, operation);
  const drifted = (field: string) => state.inputs[field] !== request.inputs[field];
  const mismatches = fieldsWith(
    await compare(definition, existingOf(definition, state), request),
    touchesObject,
  ).filter(drifted);
  if (mismatches.length === 0) return { ...state, inputs: request.inputs, createdAt: timeAfter() };

  const show = (field: string) =>
    secretFields(state).includes(field)
      ? "differs"
      : `is ${JSON.stringify(state.inputs[field]) ?? "not set"}`;
  throw new InputError(
    "import",
    `the ${definition.noun} ${reference} does not match the program: ` +
      `${mismatches.map((field) => `its ${field} ${show(field)}`).join(", ")}. Make the program say the same, ` +
      "or leave those inputs out; they can be changed after the import. Nothing was imported.",
  );
}
