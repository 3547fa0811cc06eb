/** The `cloud` and `region` inputs. sdk/openstack/cloud.ts documents each setting. */
import { z } from "zod";
import { isRecord, type Path } from "../lifecycle/paths";

const text = z.string().min(1).optional();
const byService = z.record(z.string(), z.string().min(1)).optional();

const settings = z.strictObject({
  name: text,
  authUrl: text,
  authType: text,
  identityApiVersion: text,
  username: text,
  userId: text,
  password: text,
  apiKey: text,
  token: text,
  applicationCredentialId: text,
  applicationCredentialName: text,
  applicationCredentialSecret: text,
  projectName: text,
  projectId: text,
  trustId: text,
  userDomainName: text,
  userDomainId: text,
  projectDomainName: text,
  projectDomainId: text,
  domainName: text,
  domainId: text,
  defaultDomain: text,
  identityProvider: text,
  protocol: text,
  clientId: text,
  clientSecret: text,
  discoveryEndpoint: text,
  accessTokenEndpoint: text,
  accessToken: text,
  accessTokenType: text,
  openidScope: text,
  region: text,
  interface: text,
  endpointOverrides: byService,
  serviceNames: byService,
  serviceTypes: byService,
  caCert: text,
  clientCert: text,
  clientKey: text,
  insecure: z.boolean().optional(),
  requestTimeoutSeconds: z.number().positive().optional(),
  maxRetries: z.int().min(0).optional(),
});

export type CloudSettings = z.infer<typeof settings>;

export interface CloudInputs {
  cloud?: string | CloudSettings;
  region?: string;
}

export const cloudShape = {
  cloud: z.union([z.string().min(1), settings]).optional(),
  region: text,
};

export const cloudFields = { cloud: "connection", region: "location" } as const;

export const SECRET_SETTINGS = [
  "password",
  "apiKey",
  "token",
  "applicationCredentialSecret",
  "clientSecret",
  "accessToken",
  "clientKey",
] as const satisfies (keyof CloudSettings)[];

export function cloudCredentials({ cloud }: CloudInputs): Path[] {
  return isRecord(cloud) ? SECRET_SETTINGS.map((setting) => ["cloud", setting]) : [];
}

export function settingsOf({ cloud }: CloudInputs): CloudSettings {
  return typeof cloud === "string" ? { name: cloud } : (cloud ?? {});
}
