/** Gets an access token from an OpenID Connect provider, and trades it for an unscoped Keystone token. */
import { send } from "../send";
import { checkedUrl, type Cloud } from "../settings/resolve";
import { notKeystone } from "./token";

const service = "The identity provider";

async function tokenEndpoint(cloud: Cloud): Promise<URL> {
  const { access_token_endpoint: given, discovery_endpoint: discovery = "" } = cloud.values;
  if (given) return new URL(checkedUrl(given, "access_token_endpoint"));
  const url = new URL(checkedUrl(discovery, "discovery_endpoint"));
  const { body } = await send<{ token_endpoint?: string } | null>({ service, method: "GET", url }, cloud);
  if (body?.token_endpoint)
    return new URL(checkedUrl(body.token_endpoint, `the token_endpoint in ${url.href}`));
  throw new Error(
    `${url.href} names no token_endpoint. Correct discovery_endpoint, or set access_token_endpoint.`,
  );
}

async function accessToken(cloud: Cloud): Promise<string> {
  const { username = "", password = "", client_id: client = "", client_secret: secret } = cloud.values;
  const { openid_scope: scope = "openid profile", access_token_type: kind = "access_token" } = cloud.values;
  const grant: Record<string, string> =
    cloud.method === "oidcPassword"
      ? { grant_type: "password", username, password }
      : { grant_type: "client_credentials" };
  // A public client has no secret, and only names itself.
  const form = { ...grant, scope, ...(secret ? {} : { client_id: client }) };
  const basic = Buffer.from(`${client}:${secret}`).toString("base64");
  const headers = secret ? { authorization: `Basic ${basic}` } : undefined;
  const url = await tokenEndpoint(cloud);
  const call = { service, method: "POST", url, form, headers, repeatable: true };
  const token = (await send<Record<string, unknown> | undefined>(call, cloud)).body?.[kind];
  if (typeof token === "string") return token;
  throw new Error(`${url.href} answered with no ${kind}. Check access_token_type and openid_scope.`);
}

export async function federatedToken(cloud: Cloud, keystone: string): Promise<string> {
  const { identity_provider: provider = "", protocol = "", access_token: given } = cloud.values;
  const bearer = cloud.method === "oidcAccessToken" ? given : await accessToken(cloud);
  const route = `identity_providers/${encodeURIComponent(provider)}/protocols/${encodeURIComponent(protocol)}`;
  const url = new URL(`${keystone}/OS-FEDERATION/${route}/auth`);
  const headers = { authorization: `Bearer ${bearer}` };
  const reply = await send({ service: "Keystone", method: "POST", url, headers, repeatable: true }, cloud);
  const token = reply.headers["x-subject-token"];
  if (!token) throw notKeystone(url.href);
  return token;
}
