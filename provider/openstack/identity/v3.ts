/** Logs in to Keystone v3. */
import type { Reply } from "../errors";
import { send } from "../send";
import type { Layer } from "../settings/layers";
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

function passwordAuth(values: Layer) {
  const user = { ...userOf(values), password: values.password };
  return { identity: { methods: ["password"], password: { user } }, scope: scopeOf(values) };
}

/** It belongs to one project, and Keystone refuses it together with a scope. */
function applicationCredentialAuth(values: Layer) {
  const { application_credential_id: id, application_credential_name: name } = values;
  const credential = {
    ...(id ? { id } : { name, user: userOf(values) }),
    secret: values.application_credential_secret,
  };
  return { identity: { methods: ["application_credential"], application_credential: credential } };
}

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
  const issue = async (auth: object) =>
    tokenOf(await send({ ...call, method: "POST", json: { auth } }, cloud), call.url);
  if (method === "password") return issue(passwordAuth(values));
  if (method === "applicationCredential") return issue(applicationCredentialAuth(values));

  const id = method === "token" ? (values.token ?? "") : await federatedToken(cloud, root);
  const scope = scopeOf(values);
  if (scope || method !== "token") return issue({ identity: { methods: ["token"], token: { id } }, scope });
  // Trading a token for one with no scope would lose the project that it has.
  const headers = { "x-auth-token": id, "x-subject-token": id };
  return tokenOf(await send({ ...call, method: "GET", headers }, cloud), call.url);
}
