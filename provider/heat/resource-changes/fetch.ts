/** Asks Heat what an update would do to the stack's resources, changing nothing. */
import type { Existing } from "../../lifecycle/definition";
import { pick } from "../../lifecycle/fields";
import { previewCreate, type StackApi, type StackBody, unusedName, type UpdateRequest } from "../api";
import { type Json, parseJson, recordAt } from "../content/json";
import { MASK } from "../content/parameters";
import { KEEP_CONTENT } from "../content/body";
import type { Inputs, Outputs } from "../fields";
import { withPaths } from "../resources";
import { isFailure } from "../status";
import type { UpdatePreview, Version } from "./warnings";

/** The stack's content before and after the update, each previewed as a new stack. */
async function fetchVersions(api: StackApi, applied: Inputs, { body, method }: UpdateRequest) {
  const stored = await api.content();
  const unmasked = (section: string, given: Json = {}) => {
    const stated = { ...recordAt(parseJson(applied.environment), section), ...given };
    const values = Object.entries(recordAt(stored.environment, section));
    return Object.fromEntries(values.map(([name, is]) => [name, is === MASK ? (stated[name] ?? is) : is]));
  };
  const parameters = unmasked("parameters", applied.parameters);
  const environment = {
    ...stored.environment,
    parameters,
    parameter_defaults: unmasked("parameter_defaults"),
  };
  const patched = {
    template: body.template ?? stored.template,
    environment: body.environment ?? { ...environment, parameters: {} },
    files: { ...stored.files, ...body.files },
    parameters: { ...pick(parameters, (name) => !body.clear_parameters?.includes(name)), ...body.parameters },
  };

  // One name for both, since a template may put the stack's name in a property.
  const name = unusedName();
  async function fetchVersion(content: StackBody): Promise<Version> {
    const resources = await previewCreate(api.session, content, name);
    const texts = [content.template, ...Object.values(content.files ?? {})];
    return {
      templates: texts.map((text) => (typeof text === "object" ? text : parseJson(text))),
      resources: resources.map((one) => ({ ...one, stack_name: one.stack_name.replace(name, api.name) })),
    };
  }
  const [before, after] = await Promise.all([
    fetchVersion({ ...stored, environment }),
    fetchVersion(method === "PUT" ? body : patched),
  ]);
  return { before, after };
}

export async function fetchUpdatePreview(
  api: StackApi,
  { inputs, outputs: { status = "" } }: Existing<Inputs, Outputs>,
  request: UpdateRequest,
): Promise<UpdatePreview> {
  const stackName = api.name;
  const changes = await api.previewUpdate(request);
  if (changes.replaced.length + changes.deleted.length === 0) {
    return { stackName, changes, baseline: changes, existing: [] };
  }
  const [existing, baseline] = await Promise.all([
    api.resources().then(withPaths),
    // If the stack as it is no longer validates, nothing can be ruled out.
    api.previewUpdate(KEEP_CONTENT).catch(() => changes),
  ]);
  // After a failed update, some resources are at the version that Heat has, and some at an older one.
  const isPartial = /^(UPDATE|ROLLBACK|RESTORE)/.test(status) && isFailure(status);
  const versionsHelp = baseline.replaced.length > 0 && !isPartial;
  const versions = versionsHelp
    ? await fetchVersions(api, inputs, request).catch(() => undefined)
    : undefined;
  return { stackName, changes, baseline, existing, versions };
}
