/** Brings each source of settings to one flat form, with openstacksdk's current keys, and merges them. */
import { isRecord } from "../../lifecycle/paths";
import type { CloudSettings } from "../fields";
import type { Tree } from "./files";

export type Layer = Record<string, string>;

const DEPRECATED_KEYS: Record<string, string> = {
  auth_plugin: "auth_type",
  auth_token: "token",
  default_domain: "default_domain_id",
  scope: "openid_scope",
  tenant_id: "project_id",
  tenant_name: "project_name",
  timeout: "api_timeout",
  user_name: "username",
};

/** openstacksdk lets these win from outside `auth`. For every other key, the one inside wins. */
const WINS_OUTSIDE_AUTH = /^(token|project_(id|name)|(user|project)_domain_(id|name))$/;

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join(",");
  return ["string", "number", "boolean"].includes(typeof value) ? String(value) : "";
}

function normalizeKeys(tree: Tree): Layer {
  const layer: Layer = {};
  for (const [written, value] of Object.entries(tree)) {
    const key = written.replaceAll("-", "_");
    const text = textOf(value);
    if (text === "") continue;
    if (Object.hasOwn(DEPRECATED_KEYS, key)) layer[DEPRECATED_KEYS[key] ?? key] ??= text;
    else layer[key] = text;
  }
  // The old `endpoint_type` wins over `interface`, and `openrc` files often have both.
  for (const [key, value] of Object.entries(layer)) {
    if (key.endsWith("endpoint_type")) layer[key.replace("endpoint_type", "interface")] = value;
  }
  return layer;
}

export function layerOfEntry(entry: Tree): Layer {
  const outside = normalizeKeys(entry);
  const winners = Object.entries(outside).filter(([key]) => WINS_OUTSIDE_AUTH.test(key));
  return {
    ...outside,
    ...normalizeKeys(isRecord(entry.auth) ? entry.auth : {}),
    ...Object.fromEntries(winners),
  };
}

export function layerOfEnvironment(env: NodeJS.ProcessEnv): Layer {
  const variables = Object.entries(env).filter(([name]) =>
    /^OS_(?!TEST|STD|LOG|CLOUD|CLIENT_\w+_FILE)/.test(name),
  );
  return normalizeKeys(
    Object.fromEntries(variables.map(([name, value]) => [name.slice(3).toLowerCase(), value])),
  );
}

export function layerOfSettings(settings: CloudSettings): Layer {
  const { name, region, caCert, clientCert, clientKey, requestTimeoutSeconds, ...others } = settings;
  const { endpointOverrides, serviceNames, serviceTypes, ...plain } = others;
  const perService = (suffix: string, values: Record<string, string> = {}) =>
    Object.fromEntries(Object.entries(values).map(([type, value]) => [`${type}_${suffix}`, value]));
  const snakeCase = (key: string) => key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return normalizeKeys({
    ...Object.fromEntries(Object.entries(plain).map(([key, value]) => [snakeCase(key), value])),
    ...perService("endpoint_override", endpointOverrides),
    ...perService("service_name", serviceNames),
    ...perService("service_type", serviceTypes),
    cacert: caCert,
    cert: clientCert,
    key: clientKey,
    api_timeout: requestTimeoutSeconds,
  });
}

/** Keys that set the same thing. A project's id in a lower layer would otherwise beat its name in a higher one. */
const ALTERNATIVES = [
  ["project_id", "project_name", "trust_id"],
  ["user_id", "username"],
  ["domain_id", "domain_name"],
  ["user_domain_id", "user_domain_name"],
  ["project_domain_id", "project_domain_name"],
  ["application_credential_id", "application_credential_name"],
  ["insecure", "verify"],
  ["password", "token", "application_credential_secret", "api_key", "access_token"],
];

/** With a project to log in to, a bare domain is that of the user and of the project. */
function spreadDomain(layer: Layer): Layer {
  const spread = { ...layer };
  for (const owner of ["user", "project"]) {
    if (`${owner}_domain_id` in layer || `${owner}_domain_name` in layer) continue;
    if (layer.domain_id) spread[`${owner}_domain_id`] = layer.domain_id;
    if (layer.domain_name) spread[`${owner}_domain_name`] = layer.domain_name;
  }
  return spread;
}

/** @param layers Highest first. */
export function mergeLayers(layers: Layer[]): Layer {
  return layers.map(spreadDomain).reduce((above, below) => {
    const overruled = ALTERNATIVES.filter((keys) => keys.some((key) => key in above)).flat();
    return {
      ...Object.fromEntries(Object.entries(below).filter(([key]) => !overruled.includes(key))),
      ...above,
    };
  }, {});
}
