/** Logs in to Keystone v2.0, which some public clouds keep. */
import { send } from "../send";
import { type Cloud, identityRoot } from "../settings/resolve";
import { notKeystone, renewalTime, type Token } from "./token";

const INTERFACES = ["public", "internal", "admin"] as const;

type Urls = { [Interface in (typeof INTERFACES)[number] as `${Interface}URL`]?: string };

interface Access {
  access?: {
    token: { id: string; expires?: string; tenant?: { id: string; name?: string } };
    user: { id: string };
    serviceCatalog?: { type: string; name?: string; endpoints?: (Urls & { region?: string })[] }[];
  };
}

function credentialsOf({ method, values }: Cloud) {
  const { username, user_id: userId, password, api_key: apiKey } = values;
  if (method === "apiKey") return { "RAX-KSKEY:apiKeyCredentials": { username, apiKey } };
  return { passwordCredentials: { ...(username ? { username } : { userId }), password } };
}

export async function logInV2(cloud: Cloud): Promise<Token> {
  const { project_id: tenantId, project_name: tenantName } = cloud.values;
  const url = new URL(`${identityRoot(cloud.authUrl)}/v2.0/tokens`);
  const json = { auth: { ...credentialsOf(cloud), ...(tenantId ? { tenantId } : { tenantName }) } };
  const reply = await send<Access | undefined>(
    { service: "Keystone", method: "POST", url, json, repeatable: true },
    cloud,
  );
  if (!reply.body?.access) throw notKeystone(url.href);
  const { token, user, serviceCatalog = [] } = reply.body.access;
  const catalog = serviceCatalog.flatMap(({ type, name, endpoints = [] }) =>
    endpoints.flatMap((endpoint) =>
      INTERFACES.flatMap((kind) => {
        const address = endpoint[`${kind}URL`];
        return address
          ? [{ type, name, interface: kind, region: endpoint.region || undefined, url: address }]
          : [];
      }),
    ),
  );
  return {
    id: token.id,
    renewAt: renewalTime(token.expires, reply),
    userId: user.id,
    project: token.tenant,
    catalog,
  };
}
