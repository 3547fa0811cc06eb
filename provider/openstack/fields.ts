/** The `cloud` and `region` inputs. sdk/openstack/cloud.ts documents each setting. */
import { z } from "zod";
import type { OpenStackArgs } from "../../sdk/openstack/cloud";
import { defineFields, type InputsOf } from "../lifecycle/fields";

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
  passcode: text,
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

export const SECRET_SETTINGS = [
  "password",
  "passcode",
  "apiKey",
  "token",
  "applicationCredentialSecret",
  "clientSecret",
  "accessToken",
  "clientKey",
] as const satisfies (keyof CloudSettings)[];

/** Spread these into a resource's own. */
export const cloudFields = defineFields<OpenStackArgs>()({
  cloud: {
    schema: z.union([z.string().min(1), settings]).optional(),
    change: "connection",
    secret: () => SECRET_SETTINGS.map((setting) => [setting]),
  },
  region: { schema: text, change: "location" },
});

export type CloudInputs = InputsOf<typeof cloudFields>;

export function settingsOf({ cloud }: CloudInputs): CloudSettings {
  return typeof cloud === "string" ? { name: cloud } : (cloud ?? {});
}
