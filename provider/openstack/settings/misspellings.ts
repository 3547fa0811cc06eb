/** Other tools keep keys of their own in clouds.yaml, so only one that is close to a known key is worth a warning. */
import { closest, distance } from "fastest-levenshtein";
import { isRecord } from "../../lifecycle/paths";
import type { Tree } from "./files";

/** Ours, and those of openstacksdk and gophercloud that are close to one of ours. */
const KEYS = `
  auth auth_type auth_plugin auth_methods auth_url auth_token profile cloud regions region_name interface endpoint_type
  endpoint username user_name user_id password passcode token api_key api_timeout timeout max_retries trust_id
  project_id project_name tenant_id tenant_name domain_id domain_name default_domain default_domain_id
  default_domain_name user_domain_id user_domain_name project_domain_id project_domain_name
  application_credential_id application_credential_name application_credential_secret identity_provider
  identity_provider_url protocol client_id client_secret discovery_endpoint access_token access_token_endpoint
  access_token_type openid_scope scope cacert cert key insecure verify identity_api_version`
  .trim()
  .split(/\s+/);

/** Each follows the name of any service. */
const SUFFIXES =
  "api_version interface endpoint endpoint_type endpoint_override service_name service_type region_name"
    .split(" ")
    .map((suffix) => `_${suffix}`);

function intendedKey(written: string): string | undefined {
  const key = written.replaceAll("-", "_");
  if (KEYS.includes(key) || SUFFIXES.some((suffix) => key.endsWith(suffix))) return undefined;
  const lower = key.toLowerCase();
  if (KEYS.includes(`${lower}_name`)) return `${lower}_name`;
  const nearest = closest(lower, [...KEYS, ...SUFFIXES.map((suffix) => lower.split("_")[0] + suffix)]);
  return distance(lower, nearest) <= (lower.length > 5 ? 2 : 1) ? nearest : undefined;
}

export function misspelledKeys(entry: Tree, source: string): string[] {
  return [...Object.keys(entry), ...Object.keys(isRecord(entry.auth) ? entry.auth : {})].flatMap((key) => {
    const intended = intendedKey(key);
    return intended
      ? `The key "${key}" of ${source} is not known, and is ignored. Did you mean "${intended}"?`
      : [];
  });
}
