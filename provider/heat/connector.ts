/** Reaches the Heat that `context` names: in another region, or as a credential that Barbican holds. */
import { z } from "zod";
import type { Connector, InputChanges } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import {
  cloudFields,
  type CloudInputs,
  cloudShape,
  connector as cloudConnector,
  type Session,
  settingsOf,
} from "../openstack";
import { SECRET_FIELD, SECRET_REFERENCE, storedCredential } from "./credential";

export interface Placement extends CloudInputs {
  context?: { regionName?: string; credentialSecretId?: string; caCert?: string; insecure?: boolean };
}

const text = z.string().min(1).optional();

export const placementShape = {
  ...cloudShape,
  context: z
    .strictObject({
      regionName: text,
      credentialSecretId: z
        .string()
        .regex(SECRET_REFERENCE, "must be a Barbican secret's id, or its full reference.")
        .optional(),
      caCert: text,
      insecure: z.boolean().optional(),
    })
    .optional(),
};

export const placementFields = { ...cloudFields, context: "connection" } as const;

/** Of `context`, only the region may move an object. A credential that is not known yet does not. */
export function comparePlacement(
  before: Placement,
  after: Placement,
  changes: InputChanges<Placement>,
): void {
  const mayDiffer = changes.unknown.some(
    ([field, part]) => field === "context" && (part ?? "regionName") === "regionName",
  );
  if (mayDiffer || before.context?.regionName !== after.context?.regionName)
    changes.set("context", "location");
}

/** The session's own errors name `cloud` and `region`, which are not what the program gave. */
function blame(error: unknown, { regionName, credentialSecretId }: NonNullable<Placement["context"]>) {
  if (!(error instanceof InputError)) return error;
  const [, field, problem = ""] = /^(\S+): (.*)$/s.exec(error.message) ?? [];
  if (field === "region" && regionName !== undefined) return new InputError("context.regionName", problem);
  return credentialSecretId === undefined ? error : new InputError(SECRET_FIELD, problem);
}

async function open({ cloud, region, context = {} }: Placement, operation: Operation): Promise<Session> {
  const { regionName, credentialSecretId, caCert, insecure } = context;
  const refuse = (error: unknown) => Promise.reject(blame(error, context) as Error);
  if (credentialSecretId === undefined) {
    const tls = { ...(caCert !== undefined && { caCert }), ...(insecure !== undefined && { insecure }) };
    const settings = Object.keys(tls).length > 0 ? { ...settingsOf({ cloud }), ...tls } : cloud;
    const direct = cloudConnector.connect({ cloud: settings, region: regionName ?? region }, operation);
    return (await direct.catch(refuse)).session;
  }
  const { session: caller } = await cloudConnector.connect({ cloud, region }, operation);
  const credential = await storedCredential(caller, credentialSecretId, operation);
  return caller.loginAs(credential, { region: regionName ?? region, caCert, insecure }).catch(refuse);
}

export const connector = {
  async connect(inputs, operation) {
    const session = await open(inputs, operation);
    return { session, location: session.location };
  },

  /** The caller's own credentials may have changed, or the secret may have been deleted before the stack. */
  fallbacks(inputs, recorded): Placement[] {
    const routes = cloudConnector.fallbacks(inputs, recorded);
    if (inputs.context?.credentialSecretId === undefined) return routes;
    const context = { ...inputs.context, regionName: recorded.key.region || undefined };
    return [
      ...routes.map((route) => ({ ...route, region: inputs.region, context })),
      ...routes.map((route) => ({ ...route, context: undefined })),
    ];
  },

  movable: cloudConnector.movable,
} satisfies Connector<Placement, Session>;
