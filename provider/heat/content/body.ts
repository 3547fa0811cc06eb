/** The content that an update, or a preview, sends to Heat. */
import { InputError } from "../../lifecycle/errors";
import { pick } from "../../lifecycle/fields";
import { toRequest } from "../../openstack";
import type { StackBody, StoredContent, UpdateRequest } from "../api";
import { fields, type Inputs, isContent } from "../fields";

export function requireTemplate(inputs: Inputs): Inputs {
  if (inputs.template !== undefined) return inputs;
  throw new InputError(
    "template",
    "is required. Give the template as text or an object, or set templateFile.",
  );
}

export const contentBody = (inputs: Inputs): StackBody => toRequest(fields, pick(inputs, isContent));

/** @param earlier The inputs that the stack may have now. */
export function updateToProgram(inputs: Inputs, earlier: Inputs[], imported: boolean): UpdateRequest {
  if (!imported) return { method: "PUT", body: contentBody(requireTemplate(inputs)) };
  // What the program leaves out of an imported stack is not its to reset.
  const body = contentBody(inputs);
  const given = inputs.parameters ? earlier.flatMap(({ parameters }) => Object.keys(parameters ?? {})) : [];
  const cleared = given.filter((name) => !(name in (body.parameters ?? {})));
  return { method: "PATCH", body: { ...body, clear_parameters: cleared } };
}

export function updateTo({ template, environment, files }: StoredContent): UpdateRequest {
  return { method: "PUT", body: { template, environment, files } };
}

export const KEEP_CONTENT: UpdateRequest = { method: "PATCH", body: {} };
