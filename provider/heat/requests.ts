/** What to send Heat for a create or an update. */
import type { Existing } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Held, StackBody, UpdateRequest } from "./api";
import type { StackInputs, StackOutputs } from "./schema";
import { asYaml } from "./json";
import { givenValues } from "./parameters";

export type ExistingStack = Existing<StackInputs, StackOutputs>;

export const missingTemplate = (): InputError =>
  new InputError("template", "is required. Give the template as text or an object, or set templateFile.");

/** The template and the environment go as text, so that Heat reads each number as it was written. */
export function contentOf({ template, environment, files, parameters }: StackInputs): StackBody {
  return {
    template,
    environment: environment && asYaml(environment),
    files,
    parameters: givenValues(parameters),
  };
}

export function settingsOf({ timeoutMinutes, disableRollback }: StackInputs, tags: string[]): StackBody {
  const joined = tags.length > 0 ? tags.join(",") : undefined;
  return { timeout_mins: timeoutMinutes, disable_rollback: disableRollback, tags: joined };
}

/** Tags that the program never gave, such as the marks, stay on the stack. */
export function tagsAfter(held: string[], earlier: Partial<StackInputs>[], inputs: StackInputs): string[] {
  const given = inputs.tags === undefined ? [] : earlier.flatMap(({ tags }) => tags ?? []);
  return [...new Set([...held.filter((tag) => !given.includes(tag)), ...(inputs.tags ?? [])])];
}

/** @param earlier The inputs that the stack may have now. */
export function programRequest(inputs: StackInputs, earlier: Partial<StackInputs>[], imported: boolean) {
  const body = contentOf(inputs);
  if (!imported) {
    if (inputs.template === undefined) throw missingTemplate();
    return { method: "PUT", body } satisfies UpdateRequest;
  }
  // What the program leaves out of an imported stack is not its to reset.
  const given = inputs.parameters ? earlier.flatMap(({ parameters }) => Object.keys(parameters ?? {})) : [];
  const cleared = given.filter((name) => !(name in (body.parameters ?? {})));
  return { method: "PATCH", body: { ...body, clear_parameters: cleared } } satisfies UpdateRequest;
}

export function heldRequest({ template, environment, files }: Held): UpdateRequest {
  return { method: "PUT", body: { template, environment, files } };
}

export const KEEP_CONTENT: UpdateRequest = { method: "PATCH", body: {} };
