/** Gathers from Heat what `forecast` needs, changing nothing. */
import { randomUUID } from "node:crypto";
import type { Session } from "../openstack";
import { previewCreate, type StackApi, type StackBody, type UpdateRequest } from "./api";
import type { Evidence, Version } from "./forecast";
import { innerResources } from "./inner";
import { type Json, parseJson, recordAt } from "./json";
import { MASK } from "./parameters";
import { type ExistingStack, KEEP_CONTENT } from "./requests";
import { isFailure } from "./status";

/** Heat refuses to preview a create under a name that is taken. */
export const unusedName = (): string => `preview-${randomUUID()}`;

async function versionOf(session: Session, body: StackBody, name: string, as: string): Promise<Version> {
  const resources = await previewCreate(session, name, body);
  const texts = [body.template, ...Object.values(body.files ?? {})];
  return {
    templates: texts.map((text) => (typeof text === "object" ? text : parseJson(text))),
    resources: resources.map((one) => ({ ...one, stack_name: one.stack_name.replace(name, as) })),
  };
}

async function versionsOf(session: Session, api: StackApi, existing: ExistingStack, request: UpdateRequest) {
  const held = await api.held(true);
  const known = parseJson(existing.inputs.environment);
  const unmasked = (section: string, given: Json = {}) => {
    const stated = { ...recordAt(known, section), ...given };
    const values = Object.entries(recordAt(held.environment, section));
    return Object.fromEntries(values.map(([name, is]) => [name, is === MASK ? (stated[name] ?? is) : is]));
  };
  const parameters = unmasked("parameters", existing.inputs.parameters);
  const environment = { ...held.environment, parameters, parameter_defaults: unmasked("parameter_defaults") };
  const { body, method } = request;
  const kept = Object.entries(parameters).filter(([name]) => !body.clear_parameters?.includes(name));
  const patched = {
    template: body.template ?? held.template,
    environment: body.environment ?? { ...environment, parameters: {} },
    files: { ...held.files, ...body.files },
    parameters: { ...Object.fromEntries(kept), ...body.parameters },
  };
  // One name for both, since a template may put the stack's name in a property.
  const name = unusedName();
  const [before, after] = await Promise.all([
    versionOf(session, { ...held, environment }, name, api.name),
    versionOf(session, method === "PUT" ? body : patched, name, api.name),
  ]);
  return { before, after };
}

export async function gatherEvidence(
  session: Session,
  api: StackApi,
  existing: ExistingStack,
  request: UpdateRequest,
): Promise<Evidence> {
  const changes = await api.previewUpdate(request);
  const evidence = { stackName: api.name, changes, existing: [], idle: changes };
  if (changes.replaced.length + changes.deleted.length === 0) return evidence;
  // If the stack as it is no longer validates, nothing can be ruled out.
  const idling = api.previewUpdate(KEEP_CONTENT).catch(() => changes);
  const [resources, idle] = await Promise.all([api.resources(), idling]);
  // After a failed update, some resources are at the version that Heat holds, and some at an older one.
  const status = existing.outputs.status ?? "";
  const isPartial = /^(UPDATE|ROLLBACK|RESTORE)/.test(status) && isFailure(status);
  const compares = idle.replaced.length > 0 && !isPartial;
  const versions = compares
    ? await versionsOf(session, api, existing, request).catch(() => undefined)
    : undefined;
  return { ...evidence, existing: innerResources(resources), idle, versions };
}
