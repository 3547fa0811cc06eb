/** Which way of logging in the settings ask for, and whether they have what it needs. */
import { InputError } from "../../lifecycle/errors";
import type { Layer } from "./layers";

/** What each method needs. Any one key of an inner list will do. */
const REQUIRED_KEYS = {
  password: [["password"], ["username", "user_id"]],
  applicationCredential: [
    ["application_credential_secret"],
    ["application_credential_id", "application_credential_name"],
    ["application_credential_id", "username", "user_id"],
  ],
  token: [["token"]],
  totp: [["passcode"], ["username", "user_id"]],
  multiFactor: [["password", "passcode"]],
  apiKey: [["api_key"], ["username"]],
  oidcAccessToken: [["access_token"], ["identity_provider"], ["protocol"]],
  oidcPassword: [
    ["password"],
    ["username"],
    ["client_id"],
    ["identity_provider"],
    ["protocol"],
    ["discovery_endpoint", "access_token_endpoint"],
  ],
  oidcClientCredentials: [
    ["client_secret"],
    ["client_id"],
    ["identity_provider"],
    ["protocol"],
    ["discovery_endpoint", "access_token_endpoint"],
  ],
} as const;

export type Method = keyof typeof REQUIRED_KEYS;

/** In the order in which they are tried when the settings name none. */
const AUTH_TYPES = new Map<string, Method>([
  ["password", "password"],
  ["v3password", "password"],
  ["v2password", "password"],
  ["v3applicationcredential", "applicationCredential"],
  ["token", "token"],
  ["v3token", "token"],
  ["rackspace_apikey", "apiKey"],
  ["v3oidcaccesstoken", "oidcAccessToken"],
  ["v3oidcpassword", "oidcPassword"],
  ["v3oidcclientcredentials", "oidcClientCredentials"],
  ["v3totp", "totp"],
  ["v3multifactor", "multiFactor"],
]);

const FACTORS = ["password", "totp", "token", "applicationCredential"] as const;
export type Factor = (typeof FACTORS)[number];

const USE_A_TOKEN = "run `export OS_TOKEN=$(openstack token issue -f value -c id)`, and that token is used.";

const secretOf = (method: Method): string => REQUIRED_KEYS[method][0][0];

export const SECRET_KEYS = [...new Set([...AUTH_TYPES.values()].map(secretOf))];

/**
 * A stated type stands unless a higher layer brings a secret that it has no use for, as when a program
 * gives an application credential for a cloud whose entry logs in by password.
 * @param layers Highest first.
 */
export function authTypeOf(layers: Layer[]): string {
  const stated = layers.findIndex((layer) => layer.auth_type !== undefined);
  const statedType = layers[stated]?.auth_type;
  const statedMethod = AUTH_TYPES.get(statedType ?? "");
  for (const layer of stated < 0 ? layers : layers.slice(0, stated)) {
    if (statedMethod && secretOf(statedMethod) in layer) break;
    if (statedMethod === "oidcPassword" && "client_secret" in layer) break;
    const implied = [...AUTH_TYPES].find(([, method]) => method !== "totp" && secretOf(method) in layer);
    if (implied) return implied[0];
  }
  return statedType ?? (layers.some((layer) => "passcode" in layer) ? "v3totp" : "password");
}

/** A token that stands in for a login that cannot be done here, or whose passcode is missing. */
export function readyToken(authType: string, layers: Layer[]): string | undefined {
  const method = AUTH_TYPES.get(authType);
  const lacksPasscode =
    (method === "totp" || method === "multiFactor") && !layers.some((one) => one.passcode);
  return method && !lacksPasscode ? undefined : layers.find((layer) => layer.token)?.token;
}

export function factorsOf({ auth_methods: listed = "v3password,v3totp" }: Layer, source: string): Factor[] {
  return listed.split(",").map((name) => {
    const factor = FACTORS.find((one) => one === AUTH_TYPES.get(name.trim()));
    if (factor) return factor;
    throw new InputError(
      "cloud",
      `"${name}" in the auth_methods of ${source} is not supported. Use v3password, v3totp, v3token or ` +
        `v3applicationcredential; or ${USE_A_TOKEN}`,
    );
  });
}

export function methodOf(authType: string, values: Layer, source: string): Method {
  const method = AUTH_TYPES.get(authType);
  if (!method) {
    throw new InputError(
      "cloud",
      `the auth_type "${authType}" of ${source} is not supported. Use one of ${[...AUTH_TYPES.keys()].join(", ")}; ` +
        `or ${USE_A_TOKEN}`,
    );
  }
  const methods = method === "multiFactor" ? factorsOf(values, source) : [method];
  const needs = [
    ["auth_url"],
    ...methods.flatMap((one): readonly (readonly string[])[] => REQUIRED_KEYS[one]),
  ];
  const [key] = needs.find((keys) => !keys.some((one) => one in values)) ?? [];
  if (key === undefined) return method;
  const input = key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  throw new InputError(
    "cloud",
    `${source} gives no ${key}, which auth_type "${authType}" needs. Set cloud.${input}, auth.${key} in ` +
      `clouds.yaml or secure.yaml, or OS_${key.toUpperCase()}.`,
  );
}
