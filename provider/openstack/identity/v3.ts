/** Logs in to Keystone v3. */
import { isRecord } from "../../lifecycle/paths";
import { hasStatus, type Reply } from "../errors";
import { send } from "../send";
import type { Layer } from "../settings/layers";
import { type Factor, factorsOf } from "../settings/methods";
import { type Cloud, identityRoot } from "../settings/resolve";
import { federatedToken } from "./oidc";
import { notKeystone, renewalTime, type Token } from "./token";

interface Issued {
  token?: {
    expires_at?: string;
    user: { id: string };
    project?: { id: string; name: string };
    catalog?: {
      id?: string;
      type: string;
      name?: string;
      endpoints?: { interface: string; region_id?: string | null; region?: string | null; url: string }[];
    }[];
  };
}

/** Without any domain, the `openstack` command takes the one that every Keystone starts with. */
function domainOf(owner: "user" | "project", values: Layer) {
  for (const prefix of [owner, "default"]) {
    const [id, name] = [values[`${prefix}_domain_id`], values[`${prefix}_domain_name`]];
    if (id ?? name) return id ? { id } : { name };
  }
  return { id: "default" };
}

function userOf(values: Layer) {
  return values.user_id
    ? { id: values.user_id }
    : { name: values.username, domain: domainOf("user", values) };
}

function scopeOf(values: Layer) {
  if (values.trust_id) return { "OS-TRUST:trust": { id: values.trust_id } };
  if (values.project_id) return { project: { id: values.project_id } };
  if (values.project_name)
    return { project: { name: values.project_name, domain: domainOf("project", values) } };
  return undefined;
}

/** Keystone's name for each factor, and its proof. */
const PROOFS: Record<Factor, (values: Layer) => [string, object]> = {
  password: (values) => ["password", { user: { ...userOf(values), password: values.password } }],
  totp: (values) => ["totp", { user: { ...userOf(values), passcode: values.passcode } }],
  token: (values) => ["token", { id: values.token }],
  applicationCredential(values) {
    const { application_credential_id: id, application_credential_name: name } = values;
    const secret = values.application_credential_secret;
    return ["application_credential", { ...(id ? { id } : { name, user: userOf(values) }), secret }];
  },
};

function authBy(factors: Factor[], values: Layer) {
  const proofs = Object.fromEntries(factors.map((factor) => PROOFS[factor](values)));
  // An application credential belongs to one project, and Keystone refuses it together with a scope.
  const scope = factors.includes("applicationCredential") ? undefined : scopeOf(values);
  return { identity: { methods: Object.keys(proofs), ...proofs }, scope };
}

/** Keystone has accepted what it was given, and answers with a receipt for it in place of a token. */
export const needsAnotherFactor = (error: unknown): boolean =>
  hasStatus(error, 401) && isRecord(error.body) && "receipt" in error.body;

function tokenOf(reply: Reply<Issued | undefined>, url: URL): Token {
  const [id, token] = [reply.headers["x-subject-token"], reply.body?.token];
  if (!id || !token) throw notKeystone(url.href);
  const catalog = (token.catalog ?? []).flatMap(({ id: serviceId, type, name, endpoints = [] }) =>
    endpoints.map((endpoint) => ({
      type,
      name,
      serviceId,
      interface: endpoint.interface,
      region: endpoint.region_id ?? endpoint.region ?? undefined,
      url: endpoint.url,
    })),
  );
  return {
    id,
    renewAt: renewalTime(token.expires_at, reply),
    userId: token.user.id,
    project: token.project,
    catalog,
  };
}

export async function logInV3(cloud: Cloud): Promise<Token> {
  const { method, values } = cloud;
  const root = `${identityRoot(cloud.authUrl)}/v3`;
  const call = { service: "Keystone", url: new URL(`${root}/auth/tokens`), repeatable: true };
  async function issue(factors: Factor[], given = values) {
    const json = { auth: authBy(factors, given) };
    return tokenOf(await send({ ...call, method: "POST", json }, cloud), call.url);
  }
  if (method === "multiFactor") return issue(factorsOf(values, cloud.source));
  if (method === "totp" || method === "applicationCredential") return issue([method]);
  if (method === "password") {
    return issue([method]).catch((error) => {
      if (!needsAnotherFactor(error) || !values.passcode) throw error;
      return issue([method, "totp"]);
    });
  }
  if (method !== "token") return issue(["token"], { ...values, token: await federatedToken(cloud, root) });

  const { token = "" } = values;
  const headers = { "x-auth-token": token, "x-subject-token": token };
  const asItIs = async () => tokenOf(await send({ ...call, method: "GET", headers }, cloud), call.url);
  // Trading a token for one with no scope would lose the project that it has.
  if (!scopeOf(values)) return asItIs();
  return issue(["token"]).catch((error) => {
    // Keystone trades no token that came from OAuth 1, a trust or an application credential.
    if (!hasStatus(error, 403)) throw error;
    return asItIs();
  });
}
