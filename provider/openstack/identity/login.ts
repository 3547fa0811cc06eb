/** One token for each set of credentials, shared by every resource in the run. */
import { createHash } from "node:crypto";
import { CredentialsError, InputError } from "../../lifecycle/errors";
import { hasStatus } from "../errors";
import { send } from "../send";
import { type Cloud, identityRoot } from "../settings/resolve";
import type { Token } from "./token";
import { logInV2 } from "./v2";
import { logInV3, needsAnotherFactor } from "./v3";

/** The version of Keystone that the settings point to, if they do. */
function configuredVersion({ authType, authUrl, method, values }: Cloud): 2 | 3 | undefined {
  if (method === "apiKey" || authType === "v2password") return 2;
  if (authType !== "password") return 3;
  const inUrl = authUrl.slice(identityRoot(authUrl).length).slice("/v".length);
  const version = /^[23]/.exec(inUrl || (values.identity_api_version ?? ""))?.[0];
  if (version) return version === "2" ? 2 : 3;
  return Object.keys(values).some((key) => /^(user|project|default)_domain_/.test(key)) ? 3 : undefined;
}

/** With no domain given, openstacksdk takes v2.0 where it is offered. */
async function discoverVersion(cloud: Cloud): Promise<2 | 3> {
  type Versions = { versions?: { values?: { id?: string }[] } } | null;
  const url = new URL(cloud.authUrl);
  const { body } = await send<Versions>({ service: "Keystone", method: "GET", url }, cloud);
  const offered = body?.versions?.values;
  return Array.isArray(offered) && offered.some(({ id }) => id?.startsWith("v2")) ? 2 : 3;
}

function adviceOn(error: unknown, { values }: Cloud): string {
  if (needsAnotherFactor(error)) {
    return "This user needs a second factor. Use an application credential, or set OS_PASSCODE if the factor is TOTP.";
  }
  const passcode = values.passcode
    ? " A passcode lasts about a minute. For a longer run, log in with `openstack token issue` and set OS_TOKEN in its place."
    : "";
  return `Check auth_url, the credentials, the project and their domains.${passcode}`;
}

function loginError(error: unknown, cloud: Cloud): unknown {
  if (!hasStatus(error, 400, 401, 403, 404)) return error;
  const advice = adviceOn(error, cloud);
  const Refusal = error.status === 401 ? CredentialsError : InputError;
  return new Refusal("cloud", `could not log in with ${cloud.source}. ${error.message}. ${advice}`);
}

async function logIn(cloud: Cloud): Promise<Token> {
  try {
    const version = configuredVersion(cloud) ?? (await discoverVersion(cloud));
    return await (version === 2 ? logInV2(cloud) : logInV3(cloud));
  } catch (error) {
    throw loginError(error, cloud);
  }
}

/** Hundreds of resources that each tried a wrong password would get the account locked. */
const REMEMBER_REFUSAL_MS = 5000;

/** Settings that choose among endpoints, and have no part in logging in. */
const ROUTING = /(region_name|interface|endpoint_override|service_name|service_type)$/;

function credentialsKey({ authType, tls, values }: Cloud): string {
  const identity = Object.entries(values).filter(([key]) => !ROUTING.test(key));
  return createHash("sha256")
    .update(JSON.stringify([authType, tls, identity.sort()]))
    .digest("hex");
}

const logins = new Map<string, { token: Promise<Token>; id?: string; renewAt: number }>();

/** @param rejected A token that a service has just refused. */
export function tokenFor(cloud: Cloud, rejected?: string): Promise<Token> {
  const key = credentialsKey(cloud);
  const last = logins.get(key);
  if (last && Date.now() < last.renewAt && (!rejected || last.id !== rejected)) return last.token;
  const login = { token: logIn(cloud), renewAt: Infinity };
  logins.set(key, login);
  void login.token.then(
    ({ id, renewAt }) => Object.assign(login, { id, renewAt }),
    (error) => (login.renewAt = error instanceof InputError ? Date.now() + REMEMBER_REFUSAL_MS : 0),
  );
  return login.token;
}
